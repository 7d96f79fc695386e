package io.verbena.cli.pipe;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.TcpSetup;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Context;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;

/**
 * A pipe over messaging. The data travels as plain messages, followed by a request that holds the byte count (8 bytes,
 * big-endian). The listener sends an empty reply once it has written everything out. A listener that fails sends a
 * message with the reason.
 */
final class MessagingPipe {
    private static final int CHUNK_BYTES = 256 << 10;
    private static final int CHUNKS_IN_FLIGHT = 16;
    private static final Duration POLL_INTERVAL = Duration.ofMillis(250);
    private static final EndpointOptions OPTIONS = EndpointOptions.builder()
            .maxPeers(1)
            .maxMessageBytes(CHUNK_BYTES)
            .inboxDepth(CHUNKS_IN_FLIGHT)
            .build();

    private MessagingPipe() {}

    static void receive(Context context, HostPort address, PipeOutput output, PipeProgress progress)
            throws InterruptedException {
        try (BlockingEndpoint endpoint = BlockingEndpoint.open(context, OPTIONS)) {
            BlockingQueue<BlockingPeer> arrivals = new ArrayBlockingQueue<>(1);
            endpoint.onConnected(arrivals::offer);
            progress.onListening(endpoint.listen(TcpSetup.toListenOn(address)));
            BlockingPeer sender = arrivals.take();
            progress.onConnected(sender.path());
            Duration timeout = context.options().connectTimeout();
            try {
                copyOut(endpoint, sender, output, progress, timeout);
            } catch (CommandFailure failure) {
                sendFailure(sender, failure, timeout);
                discardQueuedMessages(endpoint);
                throw failure;
            }
        }
    }

    /** Closing the endpoint would otherwise warn about unread messages. */
    private static void discardQueuedMessages(BlockingEndpoint endpoint) throws InterruptedException {
        Optional<ReceivedMessage> next;
        do {
            next = endpoint.receive(Duration.ZERO);
            next.ifPresent(ReceivedMessage::close);
        } while (next.isPresent());
    }

    private static void copyOut(
            BlockingEndpoint endpoint, BlockingPeer sender, PipeOutput output, PipeProgress progress, Duration timeout)
            throws InterruptedException {
        while (true) {
            boolean hadEnded = sender.state().hasEnded();
            try (ReceivedMessage message =
                    endpoint.receive(hadEnded ? Duration.ZERO : POLL_INTERVAL).orElse(null)) {
                if (message == null ? hadEnded : !message.sender().equals(sender)) {
                    throw PipeAck.incomplete(progress.bytes());
                }
                if (message == null) continue;
                if (message.isRequest()) {
                    confirm(message, output, progress.bytes(), timeout);
                    return;
                }
                output.write(message.segment());
                progress.add(message.size());
            }
        }
    }

    private static void confirm(ReceivedMessage end, PipeOutput output, long written, Duration timeout)
            throws InterruptedException {
        if (!Arrays.equals(end.toByteArray(), PipeAck.encodeCount(written))) {
            throw new CommandFailure(
                    "The sender counts other than the %d bytes that came. Check that it is `verbena pipe`."
                            .formatted(written));
        }
        output.finish();
        try {
            end.reply(new byte[0], timeout);
        } catch (RdmaException _) {
            // Every byte has been written, so it does not matter whether the sender gets the reply.
        }
    }

    private static void sendFailure(BlockingPeer sender, CommandFailure failure, Duration timeout)
            throws InterruptedException {
        try {
            sender.send(String.valueOf(failure.getMessage()).getBytes(UTF_8), timeout);
        } catch (RdmaException alsoGone) {
            failure.addSuppressed(alsoGone);
        }
        sender.abort();
    }

    /** Reads the input on another thread, so that the listener's failure can end a sender that is waiting for input. */
    static void send(Context context, HostPort address, InputStream input, PipeProgress progress)
            throws InterruptedException {
        try (BlockingEndpoint endpoint = BlockingEndpoint.open(context, OPTIONS)) {
            BlockingPeer listener = endpoint.connect(address.host(), address.port());
            progress.onConnected(listener.path());
            var copying = new FutureTask<Void>(() -> {
                copyIn(input, listener, progress);
                return null;
            });
            Thread.ofPlatform().daemon().start(copying);
            awaitConfirmation(endpoint, listener, copying);
        }
    }

    private static void awaitConfirmation(BlockingEndpoint endpoint, BlockingPeer listener, Future<Void> copying)
            throws InterruptedException {
        for (int pollsSinceDisconnect = 0; pollsSinceDisconnect < 2; ) {
            // A listener closes right after it confirms, so a disconnect alone is not yet a failure.
            if (listener.state().hasEnded()) pollsSinceDisconnect++;
            try {
                copying.get(POLL_INTERVAL.toMillis(), MILLISECONDS);
                return;
            } catch (TimeoutException _) {
                checkForListenerFailure(endpoint, listener);
            } catch (ExecutionException failure) {
                checkForListenerFailure(endpoint, listener);
                throw PipeAck.notConfirmed(failure.getCause());
            }
        }
        throw PipeAck.notConfirmed(listener.failure().orElse(null));
    }

    private static void checkForListenerFailure(BlockingEndpoint endpoint, BlockingPeer listener)
            throws InterruptedException {
        try (ReceivedMessage listenerFailure = endpoint.receive(Duration.ZERO).orElse(null)) {
            if (listenerFailure == null) return;
            listener.abort();
            throw PipeAck.listenerFailure(listenerFailure.toByteArray());
        }
    }

    private static void copyIn(InputStream input, BlockingPeer listener, PipeProgress progress)
            throws IOException, InterruptedException {
        Queue<CompletableFuture<Long>> inFlight = new ArrayDeque<>();
        byte[][] buffers = new byte[CHUNKS_IN_FLIGHT][CHUNK_BYTES];
        for (int turn = 0; ; turn = (turn + 1) % CHUNKS_IN_FLIGHT) {
            if (inFlight.size() == CHUNKS_IN_FLIGHT) PipeAck.await(inFlight.remove());
            int read = input.read(buffers[turn]);
            if (read < 0) break;
            inFlight.add(
                    listener.sendAsync(new Draft().add(ByteBuffer.wrap(buffers[turn], 0, read)), PipeAck.NO_TIMEOUT));
            progress.add(read);
        }
        for (CompletableFuture<Long> sent : inFlight) PipeAck.await(sent);
        try (ReceivedMessage reply = listener.request(PipeAck.encodeCount(progress.bytes()), PipeAck.NO_TIMEOUT)) {
            if (reply.size() > 0) throw new CommandFailure("The listener's answer is not that of `verbena pipe`.");
        }
    }
}
