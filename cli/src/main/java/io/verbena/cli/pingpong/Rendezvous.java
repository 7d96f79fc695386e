package io.verbena.cli.pingpong;

import io.verbena.cli.pingpong.Exchange.Announcement;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.Patience;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/** Swaps addresses over TCP, in the order that each kind of peer expects. */
final class Rendezvous {
    private static final byte[] DONE = "done\0".getBytes(StandardCharsets.US_ASCII);

    private Rendezvous() {}

    /** Calls {@code bringUp} with the peer's address. rdma-core's server does so before it answers. */
    static void run(
            Socket socket,
            Patience patience,
            Exchange exchange,
            boolean isClient,
            Announcement own,
            Consumer<Announcement> bringUp) {
        try {
            var input = new DataInputStream(socket.getInputStream());
            boolean answersLast = exchange == Exchange.RDMA_CORE && !isClient;
            // The peer makes one read for a record, so each goes in one write.
            if (!answersLast) socket.getOutputStream().write(exchange.encode(own));
            Announcement peer = exchange.decode(input);
            if (exchange == Exchange.RDMA_CORE && isClient)
                socket.getOutputStream().write(DONE);
            bringUp.accept(peer);
            if (!answersLast) return;
            socket.getOutputStream().write(exchange.encode(own));
            input.readFully(new byte[DONE.length]);
        } catch (IOException failure) {
            String what = switch (failure) {
                case SocketTimeoutException _ -> "did not send its address within " + patience;
                case EOFException _ -> "closed the connection before its address was complete";
                default -> "broke the connection (" + failure.getMessage() + ")";
            };
            throw new CommandFailure(
                    "The peer %s. See its output, and check that it uses %s's exchange. %s"
                            .formatted(what, exchange, Patience.REMEDY),
                    failure);
        }
    }
}
