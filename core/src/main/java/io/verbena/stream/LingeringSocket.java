package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a closed stream's TCP connection open until the peer's receipt has arrived. If a byte from the peer found the
 * socket closed, the kernel would reset the connection, and drop what it had still to send.
 */
final class LingeringSocket {
    /** A plain peer sends no receipt, so delivery is left to the kernel once that peer has been silent this long. */
    private static final long PLAIN_SILENCE_NANOS = MILLISECONDS.toNanos(250);

    private final StreamEndpointState shared;
    private final Sockets.Channel tcp;
    private final InetSocketAddress peer;
    private final TcpReader reader;
    private final TcpWriter writer;
    private final boolean isFramed;
    private final boolean hasWritten;
    private final EventLoop.Timer deadline;
    private final EventLoop.Timer plainSilenceTimer;
    private boolean isOutputShut;

    LingeringSocket(
            StreamEndpointState shared,
            Sockets.Channel tcp,
            TcpReader reader,
            TcpWriter writer,
            boolean isFramed,
            boolean hasWritten) {
        this.shared = shared;
        this.tcp = tcp;
        this.peer = tcp.remoteSocketAddress();
        this.reader = reader;
        this.writer = writer;
        this.isFramed = isFramed;
        this.hasWritten = hasWritten;
        this.deadline =
                shared.loop.newTimer(() -> close(StreamErrors.unconfirmed(peer, shared.options.closeTimeout())));
        this.plainSilenceTimer = shared.loop.newTimer(() -> close(null));
    }

    void begin() {
        shared.lingering.add(this);
        deadline.start(shared.options.closeTimeout());
        if (!isFramed) plainSilenceTimer.start(PLAIN_SILENCE_NANOS);
        tcp.onReady(shared.loop.newSignal(this::poll));
        poll();
    }

    private void poll() {
        if (!deadline.isRunning()) return;
        try {
            if (reader.discardArrived(tcp, TcpReader.DISCARDING_READS_PER_TURN) && !isFramed)
                plainSilenceTimer.start(PLAIN_SILENCE_NANOS);
            if (!isOutputShut && tryFlush()) {
                isOutputShut = true;
                tcp.shutdownOutput();
                if (isFramed && !isConfirmed()) shared.inProcessDeliveryCheck.add(tcp, () -> close(null));
            }
        } catch (IOException failure) {
            close(StreamErrors.lost(peer, failure.getMessage()));
            return;
        }
        if (isOutputShut && (isConfirmed() || reader.hasTcpEnded())) {
            close(isFramed ? StreamErrors.lost(peer, "it went away without reading everything") : null);
            return;
        }
        if (!isOutputShut) tcp.awaitWritable();
        if (!reader.hasTcpEnded()) tcp.awaitReadable();
    }

    /**
     * Returns whether nothing more can be written. After a failed write, the receipt may still be waiting to be read.
     */
    private boolean tryFlush() {
        try {
            return writer.flush(tcp);
        } catch (IOException _) {
            return true;
        }
    }

    private boolean isConfirmed() {
        return !hasWritten || reader.hasReceipt();
    }

    /** Closes now, because the endpoint will not be polled again. */
    void drop() {
        poll();
        close(isFramed ? StreamErrors.abortedBeforeDelivery(peer) : null);
    }

    /** Closes the connection, and reports the failure unless the peer has confirmed what was written. */
    private void close(@Nullable IOException failure) {
        if (!shared.lingering.remove(this)) return;
        deadline.stop();
        plainSilenceTimer.stop();
        shared.inProcessDeliveryCheck.remove(tcp);
        tcp.close();
        writer.release();
        // A plain peer may reset a connection that it has read to the end, which must not fail a much later close.
        if (failure == null || isConfirmed() || (!isFramed && !shared.pollGuard.isClosing())) return;
        shared.onFailed(peer, failure);
        shared.deliveryFailures.add(failure);
        if (!shared.pollGuard.isClosing())
            System.getLogger(StreamEndpoint.class.getName()).log(Level.WARNING, failure.getMessage());
    }
}
