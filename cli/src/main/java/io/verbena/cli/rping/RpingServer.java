package io.verbena.cli.rping;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.util.function.Consumer;

/** READs each buffer that the client offers, and WRITEs its text into the next, until the client disconnects. */
record RpingServer(RpingEnd end, Consumer<String> onText) {
    void run() throws InterruptedException {
        Region buffer = end.newBuffer();
        for (RemoteRegion source = end.receive(); source != null; source = end.receive()) {
            if (source.size() > end.bytes)
                throw new CommandFailure(
                        "The client pings with %d bytes, and this end has room for %d. Give both the same -S."
                                .formatted(source.size(), end.bytes));
            buffer.segment().fill((byte) 0);
            end.read(buffer, source);
            String text = RpingEnd.textOf(buffer);
            onText.accept(text);
            end.send(null);
            RemoteRegion sink = end.receive();
            if (sink == null) throw end.cutShort();
            end.write(buffer, Math.min(text.length() + 1L, Math.min(end.bytes, sink.size())), sink);
            end.send(null);
        }
    }
}
