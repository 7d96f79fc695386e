package io.verbena.cli.pipe;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.TcpSetup;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.Context;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A pipe over a stream. The sender shuts down its output after the last byte, and the listener answers with one
 * {@link PipeAck}. A plain TCP sender gets no answer.
 */
final class StreamPipe {
    private static final int BUFFER_BYTES = 256 << 10;
    private static final int MAX_ACK_BYTES = 4096;
    private static final StreamOptions OPTIONS = StreamOptions.builder()
            .blockBytes(64 << 10)
            .receiveDepth(16)
            .preparedQueuePairs(0)
            .build();

    private StreamPipe() {}

    static void receive(Context context, HostPort address, PipeOutput output, PipeProgress progress) {
        BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context, OPTIONS);
        try {
            ByteBuffer buffer = ByteBuffer.allocateDirect(BUFFER_BYTES);
            StreamChannel sender = awaitSender(endpoint, address, buffer, progress);
            try {
                copyOut(sender, buffer, output, progress);
            } catch (CommandFailure failure) {
                sendAck(sender, String.valueOf(failure.getMessage()).getBytes(UTF_8));
                throw failure;
            }
            sendAck(sender, PipeAck.encodeCount(progress.bytes()));
        } finally {
            closeAfterAck(endpoint);
        }
    }

    private static void closeAfterAck(BlockingStreamEndpoint endpoint) {
        try {
            endpoint.close();
        } catch (RdmaException _) {
            // A sender that gets no acknowledgement fails by itself, and the output is unaffected.
        }
    }

    private static StreamChannel awaitSender(
            BlockingStreamEndpoint endpoint, HostPort address, ByteBuffer buffer, PipeProgress progress) {
        try (ServerStreamChannel listener = endpoint.listen(TcpSetup.toListenOn(address))) {
            progress.onListening(listener.address());
            StreamChannel sender = listener.accept();
            while (!sender.isPeerVerbena() && !hasBytes(sender, buffer)) {
                sender.abort();
                sender = listener.accept();
            }
            progress.onConnected(sender.path());
            return sender;
        } catch (IOException failure) {
            throw new CommandFailure(String.valueOf(failure.getMessage()), failure);
        }
    }

    /** A plain client that closes without sending a byte is a port probe, or a sender that died before its hello. */
    private static boolean hasBytes(StreamChannel client, ByteBuffer buffer) {
        try {
            return client.read(buffer) > 0;
        } catch (IOException _) {
            return false;
        }
    }

    /** {@code buffer} may already hold the first bytes, which {@link #hasBytes} has read. */
    private static void copyOut(StreamChannel sender, ByteBuffer buffer, PipeOutput output, PipeProgress progress) {
        try {
            while (buffer.position() > 0 || sender.read(buffer) >= 0) {
                output.write(MemorySegment.ofBuffer(buffer.flip()));
                progress.add(buffer.limit());
                buffer.clear();
            }
        } catch (IOException _) {
            throw PipeAck.incomplete(progress.bytes());
        }
        output.finish();
    }

    private static void sendAck(StreamChannel sender, byte[] ack) {
        try (sender) {
            if (sender.isPeerVerbena()) sender.write(ByteBuffer.wrap(ack));
        } catch (IOException _) {
            // The output is unaffected if the sender has gone.
        }
    }

    /** Reads the input on another thread, so that the listener's failure can end a sender that is waiting for input. */
    static void send(Context context, HostPort address, ReadableByteChannel input, PipeProgress progress) {
        try (BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context, OPTIONS)) {
            StreamChannel listener = connect(endpoint, address);
            progress.onConnected(listener.path());
            var inputFailure = new AtomicReference<@Nullable Exception>();
            Thread.ofPlatform().daemon().start(() -> copyIn(input, listener, progress, inputFailure));
            byte[] ack;
            try {
                ack = listener.inputStream().readNBytes(MAX_ACK_BYTES);
            } catch (IOException broken) {
                Exception cause = inputFailure.get();
                throw PipeAck.notConfirmed(
                        cause != null ? cause : new CommandFailure(String.valueOf(broken.getMessage()), broken));
            } finally {
                listener.abort(); // A close would end the stream as if the input had ended.
            }
            PipeAck.check(ack, progress.bytes());
        }
    }

    private static StreamChannel connect(BlockingStreamEndpoint endpoint, HostPort address) {
        try {
            return endpoint.connect(address.host(), address.port());
        } catch (IOException failure) {
            throw new CommandFailure(String.valueOf(failure.getMessage()), failure);
        }
    }

    private static void copyIn(
            ReadableByteChannel input,
            StreamChannel listener,
            PipeProgress progress,
            AtomicReference<@Nullable Exception> inputFailure) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(BUFFER_BYTES);
        try {
            for (int read = 0; read >= 0; ) {
                read = input.read(buffer.clear());
                // Another process may have made the descriptor non-blocking.
                if (read == 0) Thread.sleep(1);
                progress.add(buffer.position());
                if (!forward(buffer.flip(), read < 0, listener)) return;
            }
        } catch (IOException | InterruptedException | RuntimeException failure) {
            inputFailure.set(failure);
            listener.abort();
        }
    }

    /** Returns false if the stream has ended. The thread that waits for the acknowledgement reports the reason. */
    private static boolean forward(ByteBuffer bytes, boolean isLast, StreamChannel listener) {
        try {
            listener.write(bytes);
            if (isLast) listener.shutdownOutput();
            return true;
        } catch (IOException _) {
            return false;
        }
    }
}
