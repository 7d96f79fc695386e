package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Confirms delivery to TCP peers in this process while an endpoint closes. Such a peer may never send its receipt,
 * because the closing thread may be the only one that polls it. Linux shows a socket in CLOSE_WAIT once the socket has
 * received its whole stream. That proves nothing for a socket of another process, which may be a proxy.
 */
final class InProcessDeliveryCheck {
    private static final long CHECK_NANOS = MILLISECONDS.toNanos(100);
    private static final List<Path> TABLES = List.of(Path.of("/proc/net/tcp"), Path.of("/proc/net/tcp6"));
    private static final String CLOSE_WAIT = "08";

    // The columns of those tables.
    private static final int LOCAL = 1;
    private static final int REMOTE = 2;
    private static final int STATE = 3;
    private static final int INODE = 9;

    private record SocketEnds(InetSocketAddress local, InetSocketAddress remote) {}

    private record Waiter(SocketEnds peer, Runnable onReceived) {}

    private final Map<Sockets.Channel, Waiter> waiters = new LinkedHashMap<>();
    private final EventLoop.Timer nextCheck;

    InProcessDeliveryCheck(EventLoop loop) {
        this.nextCheck = loop.newTimer(this::check);
    }

    /** Watches a connection whose output has been shut down, and whose receipt has not arrived. */
    void add(Sockets.Channel tcp, Runnable onReceived) {
        var peer = new SocketEnds(/* local= */ tcp.remoteSocketAddress(), /* remote= */ tcp.localSocketAddress());
        InetAddress host = peer.local().getAddress();
        if (host.isLoopbackAddress() || host.equals(peer.remote().getAddress()))
            waiters.put(tcp, new Waiter(peer, onReceived));
    }

    void remove(Sockets.Channel tcp) {
        waiters.remove(tcp);
    }

    /** The check is delayed, so that a peer that is being polled sends its own receipt first. */
    void scheduleCheck() {
        if (!waiters.isEmpty() && !nextCheck.isRunning()) nextCheck.start(CHECK_NANOS);
    }

    private void check() {
        if (waiters.isEmpty()) return;
        Set<SocketEnds> complete = ownSocketsInCloseWait();
        for (Waiter waiter : List.copyOf(waiters.values())) {
            if (complete.contains(waiter.peer())) waiter.onReceived().run();
        }
    }

    private static Set<SocketEnds> ownSocketsInCloseWait() {
        Set<String> own = openFiles();
        Set<SocketEnds> found = new HashSet<>();
        for (Path table : TABLES) {
            try {
                for (String row : Files.readAllLines(table)) {
                    String[] cells = row.strip().split(" +", -1);
                    if (cells.length > INODE
                            && cells[STATE].equals(CLOSE_WAIT)
                            && own.contains("socket:[" + cells[INODE] + "]"))
                        found.add(new SocketEnds(parseAddress(cells[LOCAL]), parseAddress(cells[REMOTE])));
                }
            } catch (IOException _) {
                // Without the table, only a receipt confirms.
            }
        }
        return found;
    }

    private static Set<String> openFiles() {
        Set<String> targets = new HashSet<>();
        try (DirectoryStream<Path> links = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
            for (Path link : links) {
                try {
                    targets.add(Files.readSymbolicLink(link).toString());
                } catch (IOException _) {
                    // The descriptor has been closed meanwhile.
                }
            }
        } catch (IOException | DirectoryIteratorException _) {
            // Without the list, only a receipt confirms.
        }
        return targets;
    }

    /** Linux prints the address as 32-bit words in the host's byte order, then a colon and the port. */
    private static InetSocketAddress parseAddress(String cell) throws IOException {
        int colon = cell.indexOf(':');
        ByteBuffer address = ByteBuffer.allocate(colon / 2).order(ByteOrder.nativeOrder());
        for (int i = 0; i < colon; i += 8) address.putInt(HexFormat.fromHexDigits(cell, i, i + 8));
        return new InetSocketAddress(
                InetAddress.getByAddress(address.array()), HexFormat.fromHexDigits(cell, colon + 1, cell.length()));
    }
}
