package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * A closed stream's TCP connection, until the peer's receipt has come. If any byte from the peer found the socket closed,
 * the system would reset the connection, and drop what it had still to send.
 */
final class LingeringSocket {
    /** A plain peer sends no receipt. The system is left to deliver once that peer has been silent for this long. */
    private static final long PLAIN_SILENCE_NANOS = MILLISECONDS.toNanos(250);

    private final StreamEndpointState shared;
    private final Sockets.Channel line;
    private final InetSocketAddress peer;
    private final TcpReader reader;
    private final TcpWriter writer;
    private final boolean isFramed;
    private final boolean hasWritten;
    private final EventLoop.Timer deadline;
    private final EventLoop.Timer silence;
    private boolean isOutputShut;

    LingeringSocket(
            StreamEndpointState shared,
            Sockets.Channel line,
            TcpReader reader,
            TcpWriter writer,
            boolean isFramed,
            boolean hasWritten) {
        this.shared = shared;
        this.line = line;
        this.peer = line.remoteEnd();
        this.reader = reader;
        this.writer = writer;
        this.isFramed = isFramed;
        this.hasWritten = hasWritten;
        this.deadline =
                shared.loop.newTimer(() -> close(StreamErrors.unconfirmed(peer, shared.options.closeTimeout())));
        this.silence = shared.loop.newTimer(() -> close(null));
    }

    void begin() {
        shared.lingering.add(this);
        deadline.start(shared.options.closeTimeout());
        if (!isFramed) silence.start(PLAIN_SILENCE_NANOS);
        line.onReady(shared.loop.newSignal(this::look));
        look();
    }

    private void look() {
        if (!deadline.isRunning()) return;
        try {
            if (reader.discardArrived(line, TcpReader.DISCARDING_READS_PER_TURN) && !isFramed)
                silence.start(PLAIN_SILENCE_NANOS);
            if (!isOutputShut && tryFlush()) {
                isOutputShut = true;
                line.shutdownOutput();
                if (isFramed && !isConfirmed()) shared.inProcessReceipts.add(line, () -> close(null));
            }
        } catch (IOException failure) {
            close(StreamErrors.lost(peer, failure.getMessage()));
            return;
        }
        if (isOutputShut && (isConfirmed() || reader.hasLineEnded())) {
            close(isFramed ? StreamErrors.lost(peer, "it went away without reading everything") : null);
            return;
        }
        if (!isOutputShut) line.awaitWritable();
        if (!reader.hasLineEnded()) line.awaitReadable();
    }

    /** Returns whether the system has taken all that it will. The receipt may still be among the unread bytes. */
    private boolean tryFlush() {
        try {
            return writer.flush(line);
        } catch (IOException _) {
            return true;
        }
    }

    private boolean isConfirmed() {
        return !hasWritten || reader.hasReceipt();
    }

    /** The endpoint will not be polled again. */
    void drop() {
        look();
        close(isFramed ? StreamErrors.cutShort(peer) : null);
    }

    /** @param failure counts unless the peer has confirmed what was written */
    private void close(@Nullable IOException failure) {
        if (!shared.lingering.remove(this)) return;
        deadline.stop();
        silence.stop();
        shared.inProcessReceipts.remove(line);
        line.close();
        writer.release();
        // A plain peer may reset a connection that it has read to the end, which must not fail a much later close.
        if (failure == null || isConfirmed() || (!isFramed && !shared.pollGuard.isClosing())) return;
        shared.onFailed(peer, failure);
        shared.deliveryFailures.add(failure);
        if (!shared.pollGuard.isClosing())
            System.getLogger(StreamEndpoint.class.getName()).log(Level.WARNING, failure.getMessage());
    }
}
