package io.verbena.cli.perf;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTextSanitizer;
import io.verbena.cli.support.PeerTimeout;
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
 * The TCP connection on which the client and server of {@code perf} coordinate. After the hello, each frame is a 16-bit
 * length, a flag byte and a body. A flag of 1 means that the body describes the sender's failure.
 */
final class ControlConnection implements AutoCloseable {
    private static final int POLLS_PER_CHECK = 16;
    private static final byte[] HELLO = "verbena perf 1\n".getBytes(UTF_8);
    private static final int MAX_FAILURE_CHARACTERS = 1000;

    final Socket socket;
    final PeerTimeout timeout;

    private final DataInputStream input;

    ControlConnection(Socket socket, PeerTimeout timeout) throws IOException {
        this.socket = socket;
        this.timeout = timeout;
        this.input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /** Throws unless the peer is a {@code perf} with the same secret, or neither end has a secret. */
    void handshake(@Nullable Secret secret, boolean isClient) {
        try {
            socket.getOutputStream().write(HELLO);
            if (!Arrays.equals(input.readNBytes(HELLO.length), HELLO)) {
                throw new CommandFailure("The peer is not a `verbena perf` of this version. Check the port.");
            }
        } catch (IOException failure) {
            throw connectionLost(failure);
        }
        byte[] challenge = UUID.randomUUID().toString().getBytes(UTF_8);
        byte[] theirs = exchange(proof(secret, isClient, exchange(challenge)));
        if (MessageDigest.isEqual(theirs, proof(secret, !isClient, challenge))) return;
        throw new CommandFailure("The peer's secret is not this end's. Give both the same --secret-file.");
    }

    /** The role is signed too, so that an attacker cannot reflect an end's own proof back to it. */
    private static byte[] proof(@Nullable Secret secret, boolean isClient, byte[] challenge) {
        if (secret == null) return new byte[0];
        return secret.sign(ByteBuffer.allocate(HELLO.length + 1 + challenge.length)
                .put(HELLO)
                .put((byte) (isClient ? 1 : 0))
                .put(challenge)
                .array());
    }

    /** Sends this end's bytes, and returns the bytes that the peer sent. */
    byte[] exchange(byte[] own) {
        send(false, own);
        return receive();
    }

    void checkSame(String what, long own) {
        sendText(Long.toString(own));
        String theirs = receiveText();
        if (theirs.equals(Long.toString(own))) return;
        throw new CommandFailure(
                "The %s is %d here and %s at the peer. Use like devices.".formatted(what, own, theirs));
    }

    void sendText(String text) {
        send(false, text.getBytes(UTF_8));
    }

    String receiveText() {
        return PeerTextSanitizer.printable(receive());
    }

    /** Whether {@link #receiveText} has input waiting. */
    boolean hasInput() {
        try {
            return input.available() > 0;
        } catch (IOException failure) {
            throw connectionLost(failure);
        }
    }

    /** Tells the peer why this end has failed, if the peer is still connected. */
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

    /** Adds the failure that the peer has reported, if any. Both ends often fail together, and either may know the cause. */
    CommandFailure withPeerFailure(CommandFailure own) {
        return reportedFailure()
                .map(peers -> new CommandFailure(peers.getMessage() + " At this end: " + own.getMessage(), own))
                .orElse(own);
    }

    private Optional<CommandFailure> reportedFailure() {
        try {
            while (input.available() > 0) {
                Optional<CommandFailure> failure = awaitFailure();
                if (failure.isPresent()) return failure;
            }
            return Optional.empty();
        } catch (IOException _) {
            // The caller has a failure of its own to report.
            return Optional.empty();
        }
    }

    /** Waits for the next frame. Returns the peer's failure or the connection's, or empty for an ordinary frame. */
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
            throw reportedFailure().orElseGet(() -> connectionLost(failure));
        }
    }

    private byte[] receive() {
        try {
            byte[] body = new byte[input.readUnsignedShort()];
            boolean isFailure = input.readBoolean();
            input.readFully(body);
            if (isFailure) throw new CommandFailure("The peer failed: " + PeerTextSanitizer.printable(body));
            return body;
        } catch (IOException failure) {
            throw connectionLost(failure);
        }
    }

    private CommandFailure connectionLost(IOException failure) {
        String how = switch (failure) {
            case SocketTimeoutException _ -> "has been silent for " + timeout;
            case EOFException _ -> "has closed the connection";
            default -> "is gone (" + failure.getMessage() + ")";
        };
        return new CommandFailure(
                "The peer " + how + ". Check that it is a running `verbena perf`. " + PeerTimeout.REMEDY, failure);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    /**
     * Tells the peer that this end has finished the round, and keeps polling until the peer has finished too, because
     * the peer's operations may need this end's polls to complete.
     */
    void pollUntilBothFinish(Runnable poll) {
        sendText(PerfClient.END);
        for (int polls = 0; polls % POLLS_PER_CHECK != 0 || !hasInput(); polls++) poll.run();
        receiveText();
    }
}
