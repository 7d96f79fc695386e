package io.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.access.InternalAccess;
import io.verbena.transport.Context;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;

/** One end of Verbena's handshake on a plain socket, for a test to play step by step. It has one device, which is {@code shm}. */
public final class ScriptedHandshake {
    public final Socket socket;

    private final HandshakeCredentials self;
    private HandshakeAuthenticator handshake;
    private long round;

    public ScriptedHandshake(HandshakeCredentials.Service service, Context context, Socket socket) {
        this.self = new HandshakeCredentials(service, InternalAccess.contextState(context).platform, context.options());
        this.handshake = HandshakeAuthenticator.ofCaller(self, HandshakeMessage.NOBODY);
        this.socket = socket;
    }

    public void send(byte[] message) throws IOException {
        socket.getOutputStream().write(message);
    }

    public static byte[] readMessage(Socket socket) throws IOException {
        byte[] prefix = socket.getInputStream().readNBytes(HandshakeMessage.PREFIX_BYTES);
        int length = HandshakeMessage.lengthOf(ByteBuffer.wrap(prefix));
        byte[] rest = socket.getInputStream().readNBytes(length - prefix.length);
        return ByteBuffer.allocate(length).put(prefix).put(rest).array();
    }

    private HandshakeMessage.Received read() throws IOException {
        return self.read(readMessage(socket));
    }

    public HandshakeFields receive(HandshakeMessage.Step step) throws IOException {
        HandshakeMessage.Received received = read();
        assertThat(received.message().step()).isEqualTo(step);
        assertThat(handshake.accepts(received)).isTrue();
        if (step == HandshakeMessage.Step.OFFER)
            round = received.message().fields().number(HandshakeStateMachine.ROUND);
        return received.message().fields();
    }

    public byte[] hello() {
        return handshake.encode(HandshakeMessage.Step.HELLO, HandshakeFields.NONE);
    }

    /** Sends the hello a byte at a time, and reads the acknowledgement. */
    public ScriptedHandshake greet() throws IOException {
        for (byte each : hello()) socket.getOutputStream().write(each);
        var _ = receive(HandshakeMessage.Step.ACKNOWLEDGEMENT);
        return this;
    }

    /** Offers a queue pair, or TCP for null, and returns the answer. */
    public HandshakeFields offer(QueuePairAddress pair, HandshakeFields fields) throws IOException {
        HandshakeFields path = pair == null
                ? fields
                : fields.with(HandshakeStateMachine.QUEUE_PAIR, pair.toBytes())
                        .withBytes(HandshakeStateMachine.DEVICES, 0, 0);
        send(handshake.encode(HandshakeMessage.Step.OFFER, path.with(HandshakeStateMachine.ROUND, ++round)));
        return receive(HandshakeMessage.Step.ANSWER);
    }

    public byte[] confirmation() {
        return handshake.encode(HandshakeMessage.Step.CONFIRMATION, HandshakeFields.NONE);
    }

    /** Reads a hello, and returns the acknowledgement of a listener that takes TCP too. */
    public byte[] acknowledgement() throws IOException {
        handshake = HandshakeAuthenticator.ofListener(self, read().message());
        return handshake.encode(
                HandshakeMessage.Step.ACKNOWLEDGEMENT,
                HandshakeFields.NONE
                        .withBytes(HandshakeStateMachine.TCP_POLICY, 1)
                        .withBytes(HandshakeStateMachine.DEVICE_KINDS, 0));
    }

    /** Reads an offer, and answers with a queue pair. With null it expects an offer of TCP, and takes that. */
    public void answer(QueuePairAddress pair, HandshakeFields fields) throws IOException {
        HandshakeFields offer = receive(HandshakeMessage.Step.OFFER);
        assertThat(offer.bytes(HandshakeStateMachine.DEVICES).length == 0).isEqualTo(pair == null);
        HandshakeFields path = pair == null ? fields : fields.with(HandshakeStateMachine.QUEUE_PAIR, pair.toBytes());
        send(handshake.encode(HandshakeMessage.Step.ANSWER, path.with(HandshakeStateMachine.ROUND, round)));
    }

    public static QueuePairAddress queuePairIn(HandshakeFields answer) {
        return QueuePairAddress.fromBytes(answer.bytes(HandshakeStateMachine.QUEUE_PAIR));
    }

    public static String reasonIn(HandshakeFields answer) {
        return answer.text(HandshakeStateMachine.REASONS);
    }
}
