package io.verbena.cli.inspect;

import io.verbena.cli.perf.PerfServerThread;
import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.HostPort;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ProtocolException;

/**
 * Copies the sections of a report between two {@code doctor --full} commands, line by line, so that each end has all that
 * was found when the other goes away. One end sends a section while the other receives it.
 */
final class ReportExchange {
    // Each item of a section begins with one of these bytes.
    private static final int FACT = 'f';
    private static final int RESULT = 'r';
    private static final int START_SERVER = 's';
    private static final int END = 'e';

    private static final int MAX_ITEMS = 4096;

    private final DoctorConnection peer;
    private final DoctorReport report;

    ReportExchange(DoctorConnection peer, DoctorReport report) {
        this.peer = peer;
        this.report = report;
    }

    void sendFact(String fact) throws IOException {
        peer.out.writeByte(FACT);
        peer.writeText(fact);
    }

    void sendResult(CheckResult result) throws IOException {
        peer.out.writeByte(RESULT);
        peer.writeResult(result);
        peer.out.flush();
    }

    /** Adds a result to both reports. Throws {@link UncheckedIOException} if the peer has gone. */
    void addToBoth(CheckResult result) {
        report.add(result);
        try {
            sendResult(result);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Has the peer start a server for the transports' tests in place of any earlier one, and returns its address. */
    HostPort startServer() throws IOException {
        peer.out.writeByte(START_SERVER);
        peer.out.flush();
        return new HostPort(peer.stream.remoteAddress().getAddress().getHostAddress(), peer.in.readUnsignedShort());
    }

    void endSection() throws IOException {
        peer.out.writeByte(END);
        peer.out.flush();
    }

    /** Adds the peer's section to the report. A server that the peer asks for gets these options. */
    void receiveSection(ContextOptions options) throws IOException {
        PerfServerThread server = null;
        try {
            for (int items = 0; items < MAX_ITEMS; items++) {
                switch (peer.in.readUnsignedByte()) {
                    case FACT -> report.fact(peer.readText());
                    case RESULT -> report.add(peer.readResult());
                    case START_SERVER -> {
                        if (server != null) server.close();
                        server = new PerfServerThread(peer.stream.localAddress().getAddress(), options);
                        peer.out.writeShort(server.port());
                        peer.out.flush();
                    }
                    case END -> {
                        return;
                    }
                    default -> throw new ProtocolException("it has sent something that is no part of a report");
                }
            }
            throw new ProtocolException("its report has no end");
        } finally {
            if (server != null) server.close();
        }
    }
}
