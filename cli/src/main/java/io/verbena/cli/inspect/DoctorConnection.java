package io.verbena.cli.inspect;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTextSanitizer;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Context;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/** The stream between two {@code doctor} commands, which is always on TCP. The caller asks and the listener answers. */
final class DoctorConnection {
    /** The requests. Their positions are on the wire. */
    enum Request {
        /** The answer is the listener's own address, the caller's as it sees it, its MTU, and its devices. */
        INTRODUCE,
        /** A count and that many bytes follow. The answer is an empty text. */
        DISCARD,
        /** A device, an MTU and a queue pair follow. The answer is a failure, or else a queue pair and a region. */
        CONNECT,
        /** The answer is how many packets that device has received, and the MTU that it has found. */
        COUNT,
        /** The lines of the report follow, and end the conversation. */
        REPORT
    }

    /** What one end does while the two are connected. */
    @FunctionalInterface
    interface Conversation {
        void run(DoctorConnection connection) throws IOException, InterruptedException;
    }

    private static final String GREETING = "verbena doctor 1";

    /** It is as long as the plain greeting, so that either end can tell that the other runs in the other mode. */
    private static final String FULL_GREETING = "verbena doctor+1";

    /** The address for the devices: that in the named network, or else that of the stream. */
    final InetAddress dataAddress;

    final StreamChannel stream;
    final DataInputStream in;
    final DataOutputStream out;

    DoctorConnection(Context context, StreamChannel stream, Duration timeout, boolean isFull) throws IOException {
        this.dataAddress = context.networkAddress().orElse(stream.localAddress().getAddress());
        stream.setReadTimeout(timeout);
        stream.setWriteTimeout(timeout);
        this.stream = stream;
        this.in = new DataInputStream(stream.inputStream());
        this.out = new DataOutputStream(new BufferedOutputStream(stream.outputStream()));
        String own = isFull ? FULL_GREETING : GREETING;
        out.writeBytes(own);
        out.flush();
        var theirs = new String(in.readNBytes(own.length()), UTF_8);
        if (theirs.equals(own)) return;
        throw new ProtocolException(
                List.of(GREETING, FULL_GREETING).contains(theirs)
                        ? "only one of the two was given --full"
                        : "it is not the `verbena doctor` of this release");
    }

    @SuppressWarnings("EnumOrdinal")
    void begin(Request request) throws IOException {
        out.writeByte(request.ordinal());
    }

    Request readRequest() throws IOException {
        int code = in.readUnsignedByte();
        if (code >= Request.values().length) throw new ProtocolException("it has made an unknown request");
        return Request.values()[code];
    }

    /** Sends what has been written, and then reads a text that is safe to print. */
    String readText() throws IOException {
        out.flush();
        return PeerTextSanitizer.printable(in.readUTF().getBytes(UTF_8));
    }

    /** Writes as much of a text as the other end would print. */
    void writeText(String text) throws IOException {
        out.writeUTF(PeerTextSanitizer.printable(text.getBytes(UTF_8)));
    }

    void writeResult(CheckResult result) throws IOException {
        for (String text : List.of(result.severity().name(), result.subject(), result.text())) writeText(text);
    }

    CheckResult readResult() throws IOException {
        String severity = readText();
        return new CheckResult(
                Arrays.stream(Severity.values())
                        .filter(known -> known.name().equals(severity))
                        .findFirst()
                        .orElse(Severity.FAIL),
                readText(),
                readText());
    }

    /** Returns the failure for a conversation that has ended early. */
    static CommandFailure broken(IOException failure) {
        String why = failure instanceof EOFException ? "it has hung up" : failure.getMessage();
        return new CommandFailure("Cannot finish with the other doctor: %s. Run both again.".formatted(why), failure);
    }

    long readNumber() throws IOException {
        out.flush();
        return in.readLong();
    }

    byte[] readBytes() throws IOException {
        return in.readNBytes(in.readUnsignedByte());
    }

    void writeBytes(byte[] bytes) throws IOException {
        out.writeByte(bytes.length);
        out.write(bytes);
    }

    /** Returns the MTU of the interface that the stream leaves by. */
    int interfaceMtu() throws IOException {
        NetworkInterface own =
                NetworkInterface.getByInetAddress(stream.localAddress().getAddress());
        return own == null ? 0 : own.getMTU();
    }

    /** Returns an address without its scope, which means nothing on the other host. */
    static String textOf(InetSocketAddress address) {
        return HostPort.of(address).host();
    }
}
