package io.verbena.cli.pipe;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.Tcp;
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
 * A pipe over messaging. The bytes travel as plain messages. Then comes a request with their count (8 bytes, big-endian),
 * to which the listener sends an empty reply once it has written them all out. A listener that fails sends its reason.
 */
final class MessagePipe {
    private static final int CHUNK_BYTES = 256 << 10;
    private static final int CHUNKS_UNDER_WAY = 16;
    private static final Duration LOOK_INTERVAL = Duration.ofMillis(250);
    private static final EndpointOptions OPTIONS = EndpointOptions.builder()
            .maxPeers(1)
            .maxMessageBytes(CHUNK_BYTES)
            .inboxDepth(CHUNKS_UNDER_WAY)
            .build();

    private MessagePipe() {}

    static void receive(Context context, HostPort address, Output output, Progress progress)
            throws InterruptedException {
        try (BlockingEndpoint endpoint = BlockingEndpoint.open(context, OPTIONS)) {
            BlockingQueue<BlockingPeer> arrivals = new ArrayBlockingQueue<>(1);
            endpoint.onConnected(arrivals::offer);
            progress.onListening(endpoint.listen(Tcp.toListenOn(address)));
            BlockingPeer sender = arrivals.take();
            progress.onConnected(sender.path());
            Duration patience = context.options().connectTimeout();
            try {
                copyOut(endpoint, sender, output, progress, patience);
            } catch (CommandFailure failure) {
                complain(sender, failure, patience);
                discardTheRest(endpoint);
                throw failure;
            }
        }
    }

    /** Else closing would warn of it. */
    private static void discardTheRest(BlockingEndpoint endpoint) throws InterruptedException {
        Optional<ReceivedMessage> next;
        do {
            next = endpoint.receive(Duration.ZERO);
            next.ifPresent(ReceivedMessage::close);
        } while (next.isPresent());
    }

    private static void copyOut(
            BlockingEndpoint endpoint, BlockingPeer sender, Output output, Progress progress, Duration patience)
            throws InterruptedException {
        while (true) {
            boolean hadEnded = sender.state().hasEnded();
            try (ReceivedMessage message =
                    endpoint.receive(hadEnded ? Duration.ZERO : LOOK_INTERVAL).orElse(null)) {
                if (message == null ? hadEnded : !message.sender().equals(sender)) {
                    throw Verdicts.incomplete(progress.bytes());
                }
                if (message == null) continue;
                if (message.isRequest()) {
                    confirm(message, output, progress.bytes(), patience);
                    return;
                }
                output.write(message.segment());
                progress.add(message.size());
            }
        }
    }

    private static void confirm(ReceivedMessage end, Output output, long written, Duration patience)
            throws InterruptedException {
        if (!Arrays.equals(end.toByteArray(), Verdicts.count(written))) {
            throw new CommandFailure(
                    "The sender counts other than the %d bytes that came. Check that it is `verbena pipe`."
                            .formatted(written));
        }
        output.finish();
        try {
            end.reply(new byte[0], patience);
        } catch (RdmaException _) {
            // Every byte is out, whether or not the sender is still there to hear of it.
        }
    }

    private static void complain(BlockingPeer sender, CommandFailure failure, Duration patience)
            throws InterruptedException {
        try {
            sender.send(String.valueOf(failure.getMessage()).getBytes(UTF_8), patience);
        } catch (RdmaException alsoGone) {
            failure.addSuppressed(alsoGone);
        }
        sender.abort();
    }

    /** The input is read on another thread, so that a listener's failure ends a sender that waits for input. */
    static void send(Context context, HostPort address, InputStream input, Progress progress)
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
        for (int looksSinceTheEnd = 0; looksSinceTheEnd < 2; ) {
            // A listener that has confirmed closes at once, so its end alone is no failure.
            if (listener.state().hasEnded()) looksSinceTheEnd++;
            try {
                copying.get(LOOK_INTERVAL.toMillis(), MILLISECONDS);
                return;
            } catch (TimeoutException _) {
                checkForComplaint(endpoint, listener);
            } catch (ExecutionException failure) {
                checkForComplaint(endpoint, listener);
                throw Verdicts.notConfirmed(failure.getCause());
            }
        }
        throw Verdicts.notConfirmed(listener.failure().orElse(null));
    }

    private static void checkForComplaint(BlockingEndpoint endpoint, BlockingPeer listener)
            throws InterruptedException {
        try (ReceivedMessage complaint = endpoint.receive(Duration.ZERO).orElse(null)) {
            if (complaint == null) return;
            listener.abort();
            throw Verdicts.complaint(complaint.toByteArray());
        }
    }

    private static void copyIn(InputStream input, BlockingPeer listener, Progress progress)
            throws IOException, InterruptedException {
        Queue<CompletableFuture<Long>> underWay = new ArrayDeque<>();
        byte[][] buffers = new byte[CHUNKS_UNDER_WAY][CHUNK_BYTES];
        for (int turn = 0; ; turn = (turn + 1) % CHUNKS_UNDER_WAY) {
            if (underWay.size() == CHUNKS_UNDER_WAY) Verdicts.await(underWay.remove());
            int read = input.read(buffers[turn]);
            if (read < 0) break;
            underWay.add(listener.sendAsync(
                    new Draft().add(ByteBuffer.wrap(buffers[turn], 0, read)), Verdicts.WHILE_IT_LIVES));
            progress.add(read);
        }
        for (CompletableFuture<Long> sent : underWay) Verdicts.await(sent);
        try (ReceivedMessage reply = listener.request(Verdicts.count(progress.bytes()), Verdicts.WHILE_IT_LIVES)) {
            if (reply.size() > 0) throw new CommandFailure("The listener's answer is not that of `verbena pipe`.");
        }
    }
}
