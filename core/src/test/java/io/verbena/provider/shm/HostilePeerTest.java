package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairType;
import io.verbena.conformance.Host;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.UnixSocket;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Puts garbage in everything that a peer shares. A crash in the device would take the test JVM down with it. */
class HostilePeerTest {
    private final Device device = Device.open("shm");
    private final Host host = Host.on(device);

    @AfterEach
    void close() {
        device.close();
    }

    /** A second process that overwrites its own mappings of the channels, as a wild pointer would. */
    static final class CorruptingProcess {
        private CorruptingProcess() {}

        public static void main(String[] arguments) throws IOException {
            var random = new Random(Long.parseLong(arguments[1]));
            try (Device device = Device.open("shm")) {
                Host host = Host.on(device);
                RcQueuePair pair = host.rc(QueuePairOptions.defaults());
                pair.connect(QueuePairAddress.fromBytes(HexFormat.of().parseHex(arguments[0])));
                System.out.println(
                        "address " + HexFormat.of().formatHex(pair.address().toBytes()));
                pair.trySend(0, host.memory, 0, 8);
                host.next();
                System.in.read();
                List<MemorySegment> channels = mappingsOf("verbena-channel");
                for (MemorySegment channel : channels) {
                    for (long at = 0; at < channel.byteSize(); at += 8) channel.set(JAVA_LONG, at, garbage(random, at));
                }
                System.out.println("scribbled on " + channels.size());
                System.in.read();
            }
        }

        /** Random bytes would never be taken for a record, so the first word of each slot gets the right stamp. */
        private static long garbage(Random random, long at) {
            long position = at - 4096;
            if (position < 0) return at == 128 ? 0 : random.nextLong() >> random.nextInt(64);
            return position % RingLayout.SLOT != 0
                    ? random.nextLong() >>> random.nextInt(64)
                    : (long) RingLayout.stampOf(position) << 32
                            | Integer.toUnsignedLong(random.nextInt() >>> random.nextInt(8));
        }

        /** This process's own device unmaps the first mapping as soon as it sees the garbage. */
        private static MemorySegment secondMappingOf(long address) {
            Linker linker = Linker.nativeLinker();
            MethodHandle remap = linker.downcallHandle(
                    linker.defaultLookup().findOrThrow("mremap"),
                    FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT));
            try {
                long mapped = (long) remap.invokeExact(address, 0L, ChannelFile.BYTES, /* MREMAP_MAYMOVE */ 1);
                return MemorySegment.ofAddress(mapped).reinterpret(ChannelFile.BYTES);
            } catch (Throwable failure) {
                throw new AssertionError(failure);
            }
        }

        private static List<MemorySegment> mappingsOf(String label) throws IOException {
            return Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .filter(line -> line.contains(label))
                    .map(line -> secondMappingOf(Long.parseUnsignedLong(line.substring(0, line.indexOf('-')), 16)))
                    .toList();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3})
    void garbageFromAnotherProcessFailsItsConnectionAndNothingElse(int seed) throws Exception {
        RcQueuePair pair = host.rc(QueuePairOptions.defaults());
        byte[] before = host.fill(0, Host.MEMORY_BYTES, seed);
        try (ChildProcess child = ChildProcess.java(
                CorruptingProcess.class, HexFormat.of().formatHex(pair.address().toBytes()), "" + seed)) {
            pair.connect(QueuePairAddress.fromBytes(HexFormat.of().parseHex(child.awaitOutput("address "))));
            pair.tryReceive(1, host.region(8, Access.LOCAL_WRITE), 0, 8);
            host.expect(1, Opcode.RECEIVE);
            pair.trySend(2, host.memory, 0, 8);

            child.println("");

            assertThat(child.awaitOutput("scribbled on ")).isNotEqualTo("0");
            assertThat(host.next().isSuccess()).isFalse();
            assertThat(host.bytes(0, Host.MEMORY_BYTES)).isEqualTo(before);
            assertStillWorks();
        }
    }

    @ParameterizedTest
    @EnumSource
    void forgedRecordsReachNothingOutsideTheMemoryThatWasOffered(QueuePairType type) throws Exception {
        Region window = host.domain.register(host.memory, 4096, 4096, Access.values());
        byte[] before = host.fill(0, 3 * 4096, 1);
        var random = new Random(1);
        try (var forger = new ForgingPeer()) {
            for (int i = 0; i < 300; i++) {
                try (QueuePair pair = forger.newTarget(type);
                        FileDescriptorHandle file = MemoryMapping.newSealedFile("forged", ChannelFile.BYTES);
                        MemoryMapping mapping = MemoryMapping.ofSealedFile(file)) {
                    var channel = new ChannelFile(mapping);
                    for (int id = 0; id < 4; id++) pair.tryReceive(id, window, 0, random.nextInt(4097));
                    RingWriter ring = channel.requestWriter();
                    for (int record = 0; record < 8; record++) forge(ring, random, window.remote(), mapping.segment());
                    ring.commit(0xFF, 0, 0, 0, 0); // An unknown operation ends the channel in every case.

                    forger.offer(pair, file);

                    ProcessResources.await(() ->
                            host.completions.poll(_ -> {}, 16) == 0 && ChannelFile.isFinal(channel.responderState()));
                    assertThat(ChannelFile.isFinal(channel.responderState())).isTrue();
                }
            }
        }
        assertThat(device.counters().get("dropped.malformed")).isPositive();
        assertThat(host.bytes(4096, 4096))
                .as("some records got through")
                .isNotEqualTo(Arrays.copyOfRange(before, 4096, 8192));
        assertThat(host.bytes(0, 4096)).isEqualTo(Arrays.copyOf(before, 4096));
        assertThat(host.bytes(8192, 4096)).isEqualTo(Arrays.copyOfRange(before, 8192, 3 * 4096));
        assertStillWorks();
    }

    private static void forge(RingWriter ring, Random random, RemoteRegion target, MemorySegment channel) {
        int flags =
                random.nextBoolean() ? RingLayout.FIRST | RingLayout.LAST | RingLayout.ADDRESSED : random.nextInt(64);
        int length = random.nextInt(random.nextBoolean() ? 20 : 6000);
        long record = ring.reserve(flags, length) - channel.address();
        channel.set(JAVA_LONG, record + RingLayout.ADDRESS, target.address() + 8L * random.nextInt(-20, 520));
        channel.set(
                JAVA_LONG,
                record + RingLayout.KEY,
                random.nextBoolean()
                        ? target.key()
                        : QueuePairOptions.defaults().queueKey());
        long total = random.nextInt(4) > 0 ? length : Integer.toUnsignedLong(random.nextInt() >> random.nextInt(32));
        ring.commit(random.nextInt(7), flags, length, random.nextInt(), total);
    }

    @Test
    void filesThatAreTooSmallAndMalformedMessagesAreRejected() throws Exception {
        try (var forger = new ForgingPeer();
                QueuePair pair = forger.newTarget(QueuePairType.RC);
                FileDescriptorHandle small = MemoryMapping.newSealedFile("forged", 4096)) {
            forger.offer(pair, small);
            forger.send(SocketMessage.WAKE, -1, 0, null);
            forger.send(SocketMessage.WAKE, Long.MAX_VALUE, 0, null);
            forger.send(SocketMessage.UNMAP_MEMORY, 7, 0, null);
            forger.send(SocketMessage.MEMORY, 7, 0, small);
            forger.send(99, 0, 0, small);
            forger.socket.send(forger.message.bytes.asSlice(0, 5), null);

            ProcessResources.await(() -> device.counters().get("peers.links_ended") == 1);
            assertThat(device.counters().snapshot())
                    .containsEntry("peers.links_ended", 1L)
                    .containsEntry("dropped.malformed", 2L)
                    .containsEntry("peers.regions_mapped", 0L);
        }
        assertStillWorks();
    }

    private void assertStillWorks() {
        RcQueuePair pair = host.rc(QueuePairOptions.defaults());
        pair.connect(pair.address());
        host.warmUp(pair, host.memory.remote());
    }

    /** Speaks the socket protocol directly, without a device. */
    private final class ForgingPeer implements AutoCloseable {
        private final Gid gid = Gid.parse("fd00::bad");
        private final SocketMessage message = new SocketMessage();
        private final UnixSocket socket = UnixSocket.connect(
                PeerLinks.socketName(device.defaultPath().gid().gid()));

        ForgingPeer() {
            try (FileDescriptorHandle directory = MemoryMapping.newSealedFile("forged", DeviceDirectory.BYTES)) {
                send(SocketMessage.HELLO, gid.high(), gid.low(), directory);
            }
        }

        QueuePair newTarget(QueuePairType type) {
            QueuePairOptions options = QueuePairOptions.defaults();
            if (type == QueuePairType.UD) return host.activeUd(options);
            var pair =
                    type == QueuePairType.RC ? host.rc(options) : host.domain.newUcQueuePair(host.completions, options);
            pair.connect(QueuePairAddress.builder(type, LinkLayer.SHARED_MEMORY)
                    .gid(gid)
                    .number(5)
                    .build());
            return pair;
        }

        void offer(QueuePair target, FileDescriptorHandle channel) {
            var offer = new ChannelOffer(target.type(), 5, target.number(), 0, 0);
            send(SocketMessage.OFFER_CHANNEL, SocketMessage.firstOf(offer), SocketMessage.secondOf(offer), channel);
        }

        void send(int kind, long first, long second, FileDescriptorHandle attachment) {
            message.set(kind, first, second);
            assertThat(socket.send(message.bytes, attachment)).isEqualTo(SocketMessage.BYTES);
        }

        @Override
        public void close() {
            socket.close();
        }
    }

    @Test
    void randomSocketMessagesAndFilesLeaveTheDeviceWorking() throws Exception {
        var random = new Random(2);
        try (var forger = new ForgingPeer();
                FileDescriptorHandle file = MemoryMapping.newSealedFile("forged", 4096)) {
            for (int i = 0; i < 100; i++)
                forger.send(
                        random.nextInt(10),
                        random.nextLong() >> random.nextInt(56, 64),
                        random.nextLong(),
                        random.nextBoolean() ? file : null);

            assertStillWorks();
        }
    }
}
