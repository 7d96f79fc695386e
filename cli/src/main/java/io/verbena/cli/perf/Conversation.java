package io.verbena.cli.perf;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.Patience;
import io.verbena.cli.support.PeerText;
import io.verbena.transport.Secret;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The TCP connection between the two ends of {@code perf}. After a greeting, a frame is a 16-bit length, a byte that is
 * 1 if the rest is the text of the sender's failure, and the rest.
 */
final class Conversation implements AutoCloseable {
    private static final int POLLS_PER_LOOK = 16;
    private static final byte[] GREETING = "verbena perf 1\n".getBytes(UTF_8);
    private static final int MAX_FAILURE_CHARACTERS = 1000;

    final Socket socket;
    final Patience patience;

    private final DataInputStream input;

    Conversation(Socket socket, Patience patience) throws IOException {
        this.socket = socket;
        this.patience = patience;
        this.input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /** Throws unless the peer is a {@code perf} with the same secret, or both have none. */
    void greet(@Nullable Secret secret, boolean leads) {
        try {
            socket.getOutputStream().write(GREETING);
            if (!Arrays.equals(input.readNBytes(GREETING.length), GREETING)) {
                throw new CommandFailure("The peer is not a `verbena perf` of this version. Check the port.");
            }
        } catch (IOException failure) {
            throw lost(failure);
        }
        byte[] challenge = UUID.randomUUID().toString().getBytes(UTF_8);
        byte[] theirs = exchange(proof(secret, leads, exchange(challenge)));
        if (MessageDigest.isEqual(theirs, proof(secret, !leads, challenge))) return;
        throw new CommandFailure("The peer's secret is not this end's. Give both the same --secret-file.");
    }

    /** The role is signed too, so that an end's own proof cannot be handed back to it. */
    private static byte[] proof(@Nullable Secret secret, boolean leads, byte[] challenge) {
        if (secret == null) return new byte[0];
        return secret.sign(ByteBuffer.allocate(GREETING.length + 1 + challenge.length)
                .put(GREETING)
                .put((byte) (leads ? 1 : 0))
                .put(challenge)
                .array());
    }

    /** Sends a record, and returns the peer's. */
    byte[] exchange(byte[] own) {
        send(false, own);
        return receive();
    }

    void agreeOn(String what, long own) {
        say(Long.toString(own));
        String theirs = listen();
        if (theirs.equals(Long.toString(own))) return;
        throw new CommandFailure(
                "The %s is %d here and %s at the peer. Use like devices.".formatted(what, own, theirs));
    }

    void say(String text) {
        send(false, text.getBytes(UTF_8));
    }

    String listen() {
        return PeerText.printable(receive());
    }

    /** Whether {@link #listen} has something to return. */
    boolean hasSpoken() {
        try {
            return input.available() > 0;
        } catch (IOException failure) {
            throw lost(failure);
        }
    }

    /** Tells the peer why this end gives up, if it still listens. */
    void reportFailure(RuntimeException failure) {
        String message = String.valueOf(failure.getMessage());
        try {
            send(
                    true,
                    message.substring(0, Math.min(message.length(), MAX_FAILURE_CHARACTERS))
                            .getBytes(UTF_8));
        } catch (CommandFailure alsoLost) {
            failure.addSuppressed(alsoLost);
        }
    }

    /** When a test breaks because the peer gave up, the peer's reason says more than the broken connection. */
    CommandFailure explanationOr(CommandFailure symptom) {
        try {
            while (input.available() > 0) {
                Optional<CommandFailure> failure = awaitFailure();
                if (failure.isPresent()) return failure.get();
            }
        } catch (IOException alsoLost) {
            symptom.addSuppressed(alsoLost);
        }
        return symptom;
    }

    /** Waits for the peer's next word. Gives its failure, or that of the wait, or else nothing. */
    Optional<CommandFailure> awaitFailure() {
        try {
            receive();
            return Optional.empty();
        } catch (CommandFailure failure) {
            return Optional.of(failure);
        }
    }

    private void send(boolean isFailure, byte[] body) {
        ByteBuffer frame = ByteBuffer.allocate(3 + body.length);
        frame.putShort((short) body.length).put((byte) (isFailure ? 1 : 0)).put(body);
        try {
            socket.getOutputStream().write(frame.array());
        } catch (IOException failure) {
            throw explanationOr(lost(failure));
        }
    }

    private byte[] receive() {
        try {
            byte[] body = new byte[input.readUnsignedShort()];
            boolean isFailure = input.readBoolean();
            input.readFully(body);
            if (isFailure) throw new CommandFailure("The peer failed: " + PeerText.printable(body));
            return body;
        } catch (IOException failure) {
            throw lost(failure);
        }
    }

    private CommandFailure lost(IOException failure) {
        String how = switch (failure) {
            case SocketTimeoutException _ -> "has been silent for " + patience;
            case EOFException _ -> "has closed the connection";
            default -> "is gone (" + failure.getMessage() + ")";
        };
        return new CommandFailure(
                "The peer " + how + ". Check that it is a running `verbena perf`. " + Patience.REMEDY, failure);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    /** Says that this end has finished, and polls until the other has too: what is under way there may need that. */
    void finishTogether(Runnable poll) {
        say(Leader.END);
        for (int polls = 0; polls % POLLS_PER_LOOK != 0 || !hasSpoken(); polls++) poll.run();
        listen();
    }
}
