package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.InputStream;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Makes the same seeded calls on the JDK's channels and on ours, and demands the same outcomes. Our connection is upgraded
 * somewhere along the walk, with whatever bytes are unread by then.
 */
@Tag("race")
class RandomWalkTest {
    private static final int SEEDS = Integer.getInteger("verbena.seeds", 30);
    private static final int STEPS = 200;

    /** Below this many unread bytes, no write blocks. */
    private static final int MAX_UNREAD_BYTES = 48 << 10;

    @ParameterizedTest
    @EnumSource(names = "JDK", mode = EnumSource.Mode.EXCLUDE)
    void everyCallEndsAsOnTheJdk(SocketImplementation implementation) throws Exception {
        try (SocketHost client = implementation.newHost();
                SocketHost server = implementation.newHost()) {
            for (int seed = 0; seed < SEEDS; seed++) {
                long upgrades = implementation.upgrades() ? seed + 1 : 0;
                List<String> expected = new Walk(seed).run(SocketHost.PLAIN, SocketHost.PLAIN, 0);
                List<String> actual = new Walk(seed).run(client, server, upgrades);
                for (int step = 0; step < expected.size(); step++)
                    assertThat(actual.get(step))
                            .as("seed %d, step %d", seed, step)
                            .isEqualTo(expected.get(step));
            }
            assertThat(client.count("bytes.upgraded") > 0).isEqualTo(implementation.upgrades());
        }
    }

    private static final class End {
        SocketChannel channel;
        Selector selector;
        End peer;
        long written;
        long read;
        boolean isInputShut;
        boolean isOutputShut;

        int unread() {
            return (int) (peer.written - read);
        }

        boolean isReadable() {
            return unread() > 0 || isInputShut || peer.isOutputShut;
        }
    }

    private static final class Walk {
        private final Random random;
        private final List<String> outcomes = new ArrayList<>();
        private final End[] ends = {new End(), new End()};

        Walk(int seed) {
            random = new Random(seed * 0x9E3779B97F4A7C15L);
            ends[0].peer = ends[1];
            ends[1].peer = ends[0];
        }

        List<String> run(SocketHost clientHost, SocketHost serverHost, long upgrades) throws Exception {
            try (ServerSocketChannel listener = serverHost.listen();
                    SocketChannel client = clientHost.connect(listener);
                    SocketChannel server = listener.accept();
                    Selector clientSelector = clientHost.provider.openSelector();
                    Selector serverSelector = serverHost.provider.openSelector()) {
                ends[0].channel = client.setOption(StandardSocketOptions.TCP_NODELAY, true);
                ends[1].channel = server.setOption(StandardSocketOptions.TCP_NODELAY, true);
                ends[0].selector = clientSelector;
                ends[1].selector = serverSelector;
                for (int step = 0; step < STEPS / 2 || ends[0].written < 64 << 10; step++) step(false);
                if (upgrades > 0) clientHost.awaitCount("connections.upgraded", upgrades);
                for (int step = 0; step < STEPS / 2; step++) step(true);
                return outcomes;
            }
        }

        private void step(boolean mayEnd) {
            int side = random.nextInt(2);
            End end = ends[side];
            int choice = random.nextInt(mayEnd ? 100 : 95);
            String outcome;
            try {
                if (choice < 30) outcome = write(end);
                else if (choice < 60) outcome = read(end);
                else if (choice < 75) outcome = select(end);
                else if (choice < 82) outcome = "available " + available(end);
                else if (choice < 90)
                    outcome = "blocking "
                            + end.channel
                                    .configureBlocking(random.nextBoolean())
                                    .isBlocking();
                else if (choice < 95) outcome = cancel(end);
                else outcome = shutDownOrClose(end, choice - 95);
            } catch (IOException | IllegalStateException failure) {
                outcome = failure.getClass().getSimpleName();
            }
            outcomes.add(side + " " + choice + " " + outcome);
        }

        private int randomLength() {
            return random.nextInt(1 << random.nextInt(16));
        }

        private ByteBuffer[] buffers(int length) {
            int first = random.nextInt(length + 1);
            ByteBuffer whole = random.nextBoolean() ? ByteBuffer.allocate(length) : ByteBuffer.allocateDirect(length);
            return random.nextBoolean()
                    ? new ByteBuffer[] {whole}
                    : new ByteBuffer[] {whole.slice(0, first), whole.slice(first, length - first)};
        }

        /** When a write finds out that its peer has gone depends on timing, so none goes to such a peer. */
        private String write(End end) throws IOException {
            int length = Math.min(1 + randomLength(), MAX_UNREAD_BYTES - end.peer.unread());
            if (!end.peer.channel.isOpen() || end.peer.isInputShut || length == 0) return "no write";
            ByteBuffer[] sources = buffers(length);
            long position = end.written;
            for (ByteBuffer source : sources) {
                source.put(0, PatternBytes.at(position, source.limit()));
                position += source.limit();
            }
            while (end.written < position)
                end.written += sources.length == 1 ? end.channel.write(sources[0]) : end.channel.write(sources);
            return "wrote " + length;
        }

        /** How many of the unread bytes have arrived depends on the buffers, but some must. */
        private boolean available(End end) throws IOException {
            InputStream input = end.channel.socket().getInputStream();
            TestWaits.until(() -> input.available() > 0 || end.unread() == 0, () -> "a byte");
            assertThat(input.available()).isLessThanOrEqualTo(end.unread());
            return input.available() > 0;
        }

        private String read(End end) throws IOException {
            int length = 1 + randomLength();
            ByteBuffer[] targets = buffers(length);
            if (end.channel.isOpen() && !end.isInputShut) {
                if (!end.isReadable() && end.channel.isBlocking()) return readWithTimeout(end);
                if (!available(end) && end.isReadable()) awaitEnd(end);
            }
            long read = 0;
            do {
                int arrived = end.channel.isOpen() && !end.isInputShut
                        ? end.channel.socket().getInputStream().available()
                        : 0;
                long room =
                        Arrays.stream(targets).mapToLong(ByteBuffer::remaining).sum();
                long more = targets.length == 1 ? end.channel.read(targets[0]) : end.channel.read(targets);
                if (arrived > 0) assertThat(more).isGreaterThanOrEqualTo(Math.min(arrived, room));
                read += more;
            } while (read > 0 && read < Math.min(length, end.unread()) && available(end));
            for (ByteBuffer target : targets) {
                assertThat(target.flip()).isEqualTo(ByteBuffer.wrap(PatternBytes.at(end.read, target.limit())));
                end.read += target.limit();
            }
            return "read " + read;
        }

        private static void awaitEnd(End end) {
            TestWaits.until(() -> end.channel.read(ByteBuffer.allocate(1)) < 0, () -> "the end");
        }

        private static String readWithTimeout(End end) throws IOException {
            end.channel.socket().setSoTimeout(1);
            return "read " + end.channel.socket().getInputStream().read();
        }

        private String select(End end) throws IOException {
            int interest = random.nextBoolean() ? OP_READ : OP_READ | OP_WRITE;
            SelectionKey key = end.channel.register(end.selector, interest);
            int due = (end.isReadable() ? OP_READ : 0) | (interest & OP_WRITE);
            var found = new AtomicInteger();
            end.selector.selectNow(ready -> found.updateAndGet(ops -> ops | ready.readyOps()));
            while ((found.get() & due) != due) {
                key.interestOps(due & ~found.get());
                assertThat(end.selector.select(ready -> found.updateAndGet(ops -> ops | ready.readyOps()), 60_000))
                        .isOne();
            }
            return "ready " + found;
        }

        private String cancel(End end) throws IOException {
            end.selector.keys().forEach(SelectionKey::cancel);
            if (random.nextBoolean()) end.selector.selectNow();
            return "registered " + end.channel.isRegistered();
        }

        /** What a close with unread input does to the peer's reads depends on timing, so the walk makes none. */
        private static String shutDownOrClose(End end, int choice) throws IOException {
            if (choice < 2) {
                end.channel.shutdownOutput();
                end.isOutputShut = true;
            } else if (choice == 2) {
                end.channel.shutdownInput();
                end.isInputShut = true;
            } else if (end.unread() == 0) {
                end.channel.close();
                // The JDK tells the peer of a blocking channel's close only once the selector has dropped its cancelled
                // key.
                if (end.channel.isBlocking() && end.channel.isRegistered()) end.selector.selectNow();
                end.isOutputShut = true;
            }
            return "open " + end.channel.isOpen();
        }
    }
}
