package io.verbena.cli.rping;

import io.verbena.cli.support.CommandFailure;
import io.verbena.verbs.Region;
import java.util.function.Consumer;

/** Offers the server a buffer to READ, and then another to WRITE the same text into. */
record RpingClient(RpingEnd end, boolean validates, Consumer<String> onText) {
    private static final int FIRST_CHARACTER = 'A';
    private static final int CHARACTERS = 'z' - 'A' + 1;

    /** A count of 0 means no end. */
    void run(int count) throws InterruptedException {
        Region source = end.newBuffer();
        Region sink = end.newBuffer();
        for (long ping = 0; count == 0 || ping < count; ping++) {
            source.segment().setString(0, textOf(ping));
            sink.segment().fill((byte) 0);
            offer(source);
            offer(sink);
            if (validates && source.segment().mismatch(sink.segment()) >= 0)
                throw new CommandFailure("Ping %d came back changed, from byte %d on. Check the server and the devices."
                        .formatted(ping, source.segment().mismatch(sink.segment())));
            onText.accept(RpingEnd.textOf(sink));
        }
        end.disconnect();
    }

    private void offer(Region buffer) throws InterruptedException {
        end.send(buffer);
        if (end.receive() == null) throw end.cutShort();
    }

    /** The text fills the buffer up to its closing zero. */
    private String textOf(long ping) {
        var text = new StringBuilder("rdma-ping-" + ping + ": ");
        for (long i = ping; text.length() < end.bytes; i++) text.append((char) (FIRST_CHARACTER + i % CHARACTERS));
        return text.substring(0, end.bytes - 1);
    }
}
