package io.verbena.cli.pipe;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.TcpSetup;
import io.verbena.multirail.BlockingChannel;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.multirail.MultirailOptions;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ReadableByteChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/**
 * A pipe over multirail. The data travels as messages of up to 1 MiB, and an empty message ends it. The listener
 * answers with one {@link PipeAck}.
 */
final class MultirailPipe {
    private static final int MESSAGE_BYTES = 1 << 20;
    private static final int MESSAGES_IN_FLIGHT = 16;
    private static final int MAX_ACK_BYTES = 4096;
    private static final MultirailOptions OPTIONS =
            MultirailOptions.builder().maxChannels(1).build();

    private record PostedReceive(Lease buffer, CompletableFuture<Long> size) {}

    private MultirailPipe() {}

    static void receive(Context context, HostPort address, PipeOutput output, PipeProgress progress)
            throws InterruptedException {
        try (BlockingMultirailEndpoint endpoint = BlockingMultirailEndpoint.open(context, OPTIONS)) {
            progress.onListening(endpoint.listen(TcpSetup.toListenOn(address)));
            BlockingChannel sender = endpoint.accept(PipeAck.NO_TIMEOUT).orElseThrow();
            progress.onConnected(sender.path());
            try {
                copyOut(context, sender, output, progress);
            } catch (CommandFailure failure) {
                sendAck(context, sender, String.valueOf(failure.getMessage()).getBytes(UTF_8));
                throw failure;
            }
            sendAck(context, sender, PipeAck.encodeCount(progress.bytes()));
        }
    }

    private static void copyOut(Context context, BlockingChannel sender, PipeOutput output, PipeProgress progress)
            throws InterruptedException {
        Queue<PostedReceive> posted = new ArrayDeque<>();
        for (int i = 0; i < MESSAGES_IN_FLIGHT; i++) posted.add(post(sender, context.leaseUnzeroed(MESSAGE_BYTES)));
        while (true) {
            PostedReceive next = posted.remove();
            long size;
            try {
                size = next.size.get();
            } catch (ExecutionException _) {
                throw PipeAck.incomplete(progress.bytes());
            }
            if (size == 0) break;
            output.write(next.buffer.segment().asSlice(0, size));
            progress.add(size);
            posted.add(post(sender, next.buffer));
        }
        output.finish();
    }

    private static PostedReceive post(BlockingChannel sender, Lease buffer) {
        return new PostedReceive(buffer, sender.receiveAsync(buffer, PipeAck.NO_TIMEOUT));
    }

    private static void sendAck(Context context, BlockingChannel sender, byte[] ack) throws InterruptedException {
        try (Lease message = context.lease(Math.min(ack.length, MAX_ACK_BYTES))) {
            MemorySegment.copy(ack, 0, message.segment(), JAVA_BYTE, 0, (int) message.size());
            sender.send(message, context.options().connectTimeout());
        } catch (RdmaException _) {
            // The output is unaffected if the sender has gone.
        }
    }

    /** Reads the input on another thread, so that the listener's failure can end a sender that is waiting for input. */
    static void send(Context context, HostPort address, ReadableByteChannel input, PipeProgress progress)
            throws InterruptedException {
        try (BlockingMultirailEndpoint endpoint = BlockingMultirailEndpoint.open(context, OPTIONS);
                Lease ack = context.lease(MAX_ACK_BYTES)) {
            BlockingChannel listener = endpoint.connect(address.host(), address.port());
            progress.onConnected(listener.path());
            CompletableFuture<Long> answer = listener.receiveAsync(ack, PipeAck.NO_TIMEOUT);
            var inputFailure = new CompletableFuture<Long>();
            Thread.ofPlatform().daemon().start(() -> copyIn(context, input, listener, progress, inputFailure));
            try {
                PipeAck.check(
                        ack.segment()
                                .asSlice(
                                        0,
                                        answer.applyToEither(inputFailure, size -> size)
                                                .get())
                                .toArray(JAVA_BYTE),
                        progress.bytes());
            } catch (ExecutionException failure) {
                listener.abort();
                throw PipeAck.notConfirmed(failure.getCause());
            }
            closeAfterAck(listener);
        }
    }

    private static void closeAfterAck(BlockingChannel listener) {
        try {
            listener.close();
        } catch (RdmaException _) {
            // The listener has confirmed every byte, so a failure to close cleanly loses nothing.
        }
    }

    private static void copyIn(
            Context context,
            ReadableByteChannel input,
            BlockingChannel listener,
            PipeProgress progress,
            CompletableFuture<Long> failed) {
        Queue<CompletableFuture<Long>> inFlight = new ArrayDeque<>();
        try {
            for (int read = 0; read >= 0; ) {
                if (inFlight.size() == MESSAGES_IN_FLIGHT) inFlight.remove().get();
                try (Lease buffer = context.leaseUnzeroed(MESSAGE_BYTES)) {
                    read = input.read(buffer.segment().asByteBuffer());
                    // Another process may have made the descriptor non-blocking.
                    if (read == 0) Thread.sleep(1);
                    progress.add(Math.max(0, read));
                    try (Lease message = buffer.slice(0, Math.max(0, read))) {
                        if (read != 0) inFlight.add(listener.sendAsync(message, PipeAck.NO_TIMEOUT));
                    }
                }
            }
        } catch (ExecutionException _) {
            // The channel has ended. The thread that waits for the acknowledgement reports the reason.
        } catch (IOException | InterruptedException | RuntimeException failure) {
            failed.completeExceptionally(failure);
        }
    }
}
