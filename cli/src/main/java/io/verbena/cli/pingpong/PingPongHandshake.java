package io.verbena.cli.pingpong;

import io.verbena.cli.pingpong.AddressFormat.PingPongAddress;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTimeout;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/** Swaps addresses over TCP, in the order that each kind of peer expects. */
final class PingPongHandshake {
    private static final byte[] DONE = "done\0".getBytes(StandardCharsets.US_ASCII);

    private PingPongHandshake() {}

    /** Calls {@code bringUp} with the peer's address. Like rdma-core's, the server does so before it sends its own. */
    static void run(
            Socket socket,
            PeerTimeout timeout,
            AddressFormat format,
            boolean isClient,
            PingPongAddress own,
            Consumer<PingPongAddress> bringUp) {
        try {
            var input = new DataInputStream(socket.getInputStream());
            boolean answersLast = format == AddressFormat.RDMA_CORE && !isClient;
            // The peer reads an address with a single read, so each address is sent in a single write.
            if (!answersLast) socket.getOutputStream().write(format.encode(own));
            PingPongAddress peer = format.decode(input);
            if (format == AddressFormat.RDMA_CORE && isClient)
                socket.getOutputStream().write(DONE);
            bringUp.accept(peer);
            if (!answersLast) return;
            socket.getOutputStream().write(format.encode(own));
            input.readFully(new byte[DONE.length]);
        } catch (IOException failure) {
            String what = switch (failure) {
                case SocketTimeoutException _ -> "did not send its address within " + timeout;
                case EOFException _ -> "closed the connection before its address was complete";
                default -> "broke the connection (" + failure.getMessage() + ")";
            };
            throw new CommandFailure(
                    "The peer %s. See its output, and check that it uses %s's exchange. %s"
                            .formatted(what, format, PeerTimeout.REMEDY),
                    failure);
        }
    }
}
