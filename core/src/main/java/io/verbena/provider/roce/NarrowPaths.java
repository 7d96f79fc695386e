package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * Gets long packets across a path whose MTU is below that of its ends. A queue pair's MTU cannot change once it is
 * connected, so a packet that exceeds the {@link PathMtu} is sent in fragments, which the peer joins again.
 *
 * <p>Probes, their answers and fragments are UD SENDs to queue pair 0, which RoCE does not have, so any other stack
 * drops them. The Q_Key tells which of the three a packet is.
 */
final class NarrowPaths {
    static final int QUEUE_PAIR = 0;

    // The PSN of a probe and of its answer is the round, and the source queue pair is the probe's length.
    private static final int PROBE = 0x5652_5001;
    private static final int ANSWER = 0x5652_5002;

    /** The PSN numbers the whole packet. The source queue pair is | its words:12 | the fragment's first word:12 |. */
    private static final int FRAGMENT = 0x5652_5003;

    private static final int WORD_BITS = 12;

    /** The bytes of the BTH, the DETH and the ICRC. */
    private static final int OVERHEAD = 24;

    private static final int MAX_PATHS = 1 << 14;
    private static final int REASSEMBLY_SLOTS = 64;

    private record Peer(Gid gid, int port) {}

    /** A packet of which the first fragments have come. A sender's fragments come together, or the packet is lost. */
    private static final class Reassembly {
        final PacketBuffer packet = PacketBuffer.allocate(PacketHeaders.MAX_BYTES);
        long sender;
        int serial;
        int bytes;
    }

    private final RoceEngine engine;
    private final RandomGenerator random;
    private final SequencedMap<Peer, PathMtu> paths = new LinkedHashMap<>();
    private final @Nullable Reassembly[] reassemblies = new Reassembly[REASSEMBLY_SLOTS];

    /** The last fragment is padded to the length of the others, and may reach beyond the packet. */
    private final MemorySegment whole = Arena.ofAuto().allocate(2L * PacketHeaders.MAX_BYTES);

    private @Nullable RoceAddressHandle dueForProbes;
    private int serial;

    NarrowPaths(RoceEngine engine, RandomGenerator random) {
        this.engine = engine;
        this.random = random;
    }

    /** Returns the longest packet that reaches the peer, to which one of this length is about to be sent. */
    int maxBytesTo(RoceAddressHandle peer, int bytes) {
        PathMtu path = peer.path != null ? peer.path : find(peer);
        if (path.onSending(bytes, engine.now()) && !peer.isOtherStack) dueForProbes = peer;
        return path.maxBytes;
    }

    /** All handles for one peer share its path. A path that the table has dropped returns with its next probes. */
    private PathMtu find(RoceAddressHandle peer) {
        var key = new Peer(peer.gid(), peer.port());
        PathMtu path = paths.get(key);
        if (path == null) path = new PathMtu(peer.gid().isIpv4(), random.nextInt(), engine.now());
        remember(key, path);
        peer.path = path;
        return path;
    }

    private void remember(Peer key, PathMtu path) {
        paths.putLast(key, path);
        if (paths.size() > MAX_PATHS) paths.pollFirstEntry();
    }

    /** Sends the round of probes that the last packet has made due, if it has. */
    void probeIfDue() {
        RoceAddressHandle peer = dueForProbes;
        if (peer == null) return;
        dueForProbes = null;
        PathMtu path = Objects.requireNonNull(peer.path);
        remember(new Peer(peer.gid(), peer.port()), path);
        probe(peer, path);
    }

    /** Each probe leaves alone, because segmentation offload would let a probe that is too long take others with it. */
    private void probe(RoceAddressHandle peer, PathMtu path) {
        engine.flush();
        path.beginRound(engine.now(), bytes -> {
            int payload = begin(PROBE, path.round, bytes, bytes - OVERHEAD);
            engine.payload().asSlice(payload, bytes - OVERHEAD).fill((byte) 0);
            engine.sendWhole(peer);
            engine.flush();
            count(engine.counters.mtuProbes);
        });
    }

    /** Writes the headers, and returns where the payload goes. */
    private int begin(int kind, int psn, int word, int payloadBytes) {
        PacketHeaders packet = engine.out.begin(BthOpcodes.UD_SEND_ONLY, QUEUE_PAIR, psn);
        packet.queueKey = kind;
        packet.sourceQueuePair = word;
        packet.payloadLength = payloadBytes;
        engine.writeHeaders();
        return packet.payloadOffset;
    }

    /** Sends the packet at {@code offset} in the outgoing buffer as fragments of equal length, which offload can batch. */
    void sendFragments(RoceAddressHandle peer, int offset, int bytes, int maxBytes) {
        MemorySegment.copy(engine.payload(), offset, whole, 0, bytes);
        int step = (Math.ceilDiv(bytes, Math.ceilDiv(bytes, maxBytes - OVERHEAD)) + 3) & -4;
        whole.asSlice(bytes, step).fill((byte) 0);
        serial++;
        for (int done = 0; done < bytes; done += step) {
            int payload = begin(FRAGMENT, serial, (bytes / 4) << WORD_BITS | (done / 4), step);
            MemorySegment.copy(whole, done, engine.payload(), payload, step);
            engine.sendWhole(peer);
        }
        count(engine.counters.fragmented);
    }

    /** Takes an intact packet to {@link #QUEUE_PAIR}. Returns false if it is none of this class's. */
    boolean onPacket(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        if (packet.opcode != BthOpcodes.UD_SEND_ONLY) return false;
        switch (packet.queueKey) {
            case PROBE -> answer(packet, senderOf(ipHeader));
            case ANSWER -> onAnswer(packet, senderOf(ipHeader));
            case FRAGMENT -> onFragment(packet, ipHeader, payload);
            default -> {
                return false;
            }
        }
        return true;
    }

    private static RoceAddressHandle senderOf(IpUdpHeader ipHeader) {
        return RoceAddressHandle.of(Route.builder()
                .destinationGid(Gid.of(ipHeader.sourceHigh, ipHeader.sourceLow))
                .destinationLid(ipHeader.sourcePort)
                .trafficClass(ipHeader.trafficClass & ~3)
                .build());
    }

    /** An answer leaves alone too, since long packets that do not fit the way back may be waiting. */
    private void answer(PacketHeaders probe, RoceAddressHandle sender) {
        engine.flush();
        begin(ANSWER, probe.psn, probe.payloadLength + OVERHEAD, 0);
        engine.sendWhole(sender);
    }

    private void onAnswer(PacketHeaders answer, RoceAddressHandle sender) {
        PathMtu path = paths.get(new Peer(sender.gid(), sender.port()));
        int bytes = answer.sourceQueuePair;
        if (path == null || bytes < PathMtu.MIN_BYTES || bytes > PacketHeaders.MAX_BYTES || bytes % 4 != 0) return;
        int before = path.maxBytes;
        if (path.onAnswer(answer.psn, bytes, engine.now())) probe(sender, path);
        if (path.maxBytes == before) return;
        engine.counters.narrowMtu.set(path.isNarrow() ? path.ipMtu() : 0);
        if (path.maxBytes < before)
            System.getLogger(NarrowPaths.class.getName())
                    .log(
                            Level.DEBUG,
                            "The path to {0} has an MTU of about {1}, so longer packets go in fragments",
                            sender.gid(),
                            Integer.toString(path.ipMtu()));
    }

    private void onFragment(PacketHeaders fragment, IpUdpHeader ipHeader, MemorySegment payload) {
        int total = 4 * (fragment.sourceQueuePair >>> WORD_BITS);
        int start = 4 * (fragment.sourceQueuePair & ((1 << WORD_BITS) - 1));
        long sender = (ipHeader.sourceHigh * 31 + ipHeader.sourceLow) << Short.SIZE ^ ipHeader.sourcePort;
        Reassembly slot = slotOf(sender);
        if (start == 0) {
            slot.sender = sender;
            slot.serial = fragment.psn;
            slot.bytes = 0;
        }
        boolean isNext = slot.sender == sender && slot.serial == fragment.psn && slot.bytes == start;
        if (!isNext || start >= total || total > PacketHeaders.MAX_BYTES) {
            count(engine.counters.outOfOrder);
            return;
        }
        int bytes = Math.min(fragment.payloadLength, total - start);
        MemorySegment.copy(payload, fragment.payloadOffset, slot.packet.segment(), start, bytes);
        slot.bytes += bytes;
        if (slot.bytes == total) engine.onJoined(ipHeader, slot.packet, total);
    }

    private Reassembly slotOf(long sender) {
        int index = (int) ((sender * 0x9E37_79B9_7F4A_7C15L) >>> Integer.SIZE) & (REASSEMBLY_SLOTS - 1);
        Reassembly slot = reassemblies[index];
        if (slot != null) return slot;
        slot = new Reassembly();
        reassemblies[index] = slot;
        return slot;
    }
}
