package io.verbena.cli.inspect;

import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.cli.support.CheckResult;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The listening end of {@code doctor}. It serves one caller's requests, and returns that caller's report. */
final class DoctorListener {
    private static final int MAX_REPORT_LINES = 1024;

    private final DoctorConnection caller;
    private final ContextOptions options;
    private final ByteBuffer discarded = ByteBuffer.allocateDirect(ProbeQueuePair.BYTES);
    private @Nullable ProbeQueuePair target;

    DoctorListener(DoctorConnection caller, ContextOptions options) {
        this.caller = caller;
        this.options = options;
    }

    List<CheckResult> serve() throws IOException {
        try {
            while (true) {
                switch (caller.readRequest()) {
                    case INTRODUCE -> introduce();
                    case DISCARD -> discard();
                    case CONNECT -> connect();
                    case COUNT -> count();
                    case REPORT -> {
                        return readReport();
                    }
                }
                caller.out.flush();
            }
        } finally {
            closeTarget();
        }
    }

    private void introduce() throws IOException {
        caller.out.writeUTF(DoctorConnection.textOf(caller.stream.localAddress()));
        caller.out.writeUTF(DoctorConnection.textOf(caller.stream.remoteAddress()));
        caller.out.writeLong(caller.interfaceMtu());
        caller.out.writeUTF(String.join(" ", Device.names()));
    }

    private void discard() throws IOException {

        for (long left = caller.readNumber(); left > 0; ) {
            int read = caller.stream.read(discarded.clear().limit((int) Math.min(left, discarded.capacity())));
            if (read < 0) throw new EOFException();
            left -= read;
        }
        caller.out.writeUTF("");
    }

    private void connect() throws IOException {
        String name = caller.readText();
        long mtu = caller.readNumber();
        byte[] address = caller.readBytes();
        closeTarget();
        try {
            if (!Device.names().contains(name)) throw new IllegalArgumentException("there is no device " + name);
            var opened = new ProbeQueuePair(name, caller.dataAddress, Mtu.of((int) mtu), options);
            target = opened;
            opened.pair.connect(QueuePairAddress.fromBytes(address));
            caller.out.writeUTF("");
            caller.writeBytes(opened.pair.address().toBytes());
            caller.writeBytes(opened.region.remote().toBytes());
        } catch (RdmaException | IllegalArgumentException failure) {
            caller.out.writeUTF(String.valueOf(failure.getMessage()));
        }
    }

    private void count() throws IOException {
        for (String counter : PathChecks.COUNTERS) caller.out.writeLong(target == null ? 0 : target.count(counter));
    }

    private List<CheckResult> readReport() throws IOException {
        List<CheckResult> results = new ArrayList<>();
        for (long left = Math.min(caller.readNumber(), MAX_REPORT_LINES); left > 0; left--)
            results.add(caller.readResult());
        return results;
    }

    private void closeTarget() {
        if (target != null) target.close();
        target = null;
    }
}
