package io.verbena.cli.inspect;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The calling end of {@code doctor}. It tries every path to the listener, and names a cause only on evidence. */
final class PathChecks {
    /** What the two ends' {@code udp} devices have seen, which tells where packets get lost. */
    static final List<String> COUNTERS = List.of("packets.received", "path.narrow_mtu");

    private static final Duration SILENCE = Duration.ofSeconds(2);
    private static final String NO_ANSWER = "no answer from GID";
    private static final int MAX_NICS = 8;
    private static final int ROCE_PORT = 4791;
    private static final int WRITES_AT_ONCE = ProbeQueuePair.DEPTH / 2;

    private final DoctorConnection listener;
    private final ContextOptions options;
    private final String peerAddress;
    private final String ownAddressAtPeer;
    private final long peerMtu;
    private final List<String> peerDevices;

    /** Says that a request of the measurement has got no answer. */
    private static final class Silence extends IOException {
        private static final long serialVersionUID = 1;
    }

    PathChecks(DoctorConnection listener, ContextOptions options) throws IOException {
        this.listener = listener;
        this.options = options;
        listener.begin(DoctorConnection.Request.INTRODUCE);
        this.peerAddress = listener.readText();
        this.ownAddressAtPeer = listener.readText();
        this.peerMtu = listener.readNumber();
        this.peerDevices = List.of(listener.readText().split(" ", -1));
    }

    /** Gives each result to {@code onResult} as soon as it is known, and then all of them to the listener. */
    void run(Consumer<CheckResult> onResult) throws IOException, InterruptedException {
        List<CheckResult> results = new ArrayList<>();
        Consumer<CheckResult> add = onResult.andThen(results::add);
        if (Device.names().contains("shm") && peerDevices.contains("shm"))
            add.accept(check("shm", "shm", Severity.NOTE));
        List<String> ownNics = nicsAmong(Device.names());
        List<String> peerNics = nicsAmong(peerDevices);
        if (ownNics.isEmpty() || peerNics.isEmpty())
            add.accept(new CheckResult(
                    Severity.NOTE,
                    "NICs",
                    "%s has none. `verbena doctor` alone tells there whether one is missing a driver."
                            .formatted(ownNics.isEmpty() ? "the caller" : "the listener")));
        for (String own : ownNics) {
            List<CheckResult> ofNic = new ArrayList<>();
            for (String theirs : peerNics) ofNic.add(check(own, theirs, Severity.FAIL));
            // Hosts with several rails often give each a fabric of its own.
            boolean hasPath = ofNic.stream().anyMatch(result -> result.severity() == Severity.OK);
            for (CheckResult result : ofNic)
                add.accept(
                        hasPath && result.text().startsWith(NO_ANSWER)
                                ? new CheckResult(Severity.NOTE, result.subject(), result.text())
                                : result);
        }
        add.accept(checkTcp());
        add.accept(check("udp", "udp", Severity.FAIL));
        sendReport(results);
    }

    /** Tries only the path between two devices that the user has named, and so has to work. */
    CheckResult runBetween(String own, String theirs) throws IOException, InterruptedException {
        CheckResult result = check(own, theirs, Severity.FAIL);
        sendReport(List.of(result));
        return result;
    }

    private void sendReport(List<CheckResult> results) throws IOException {
        listener.begin(DoctorConnection.Request.REPORT);
        listener.out.writeLong(results.size());
        for (CheckResult result : results) {
            listener.writeResult(result);
        }
        listener.out.flush();
    }

    private static List<String> nicsAmong(List<String> devices) {
        return devices.stream().filter(DeviceSetup::isNic).limit(MAX_NICS).toList();
    }

    private CheckResult checkTcp() throws IOException, InterruptedException {
        for (String problem : listener.stream.path().passedOver()) {
            if (namesMtu(problem))
                return new CheckResult(
                        Severity.FAIL, "tcp", "connects, but " + problem.substring(problem.indexOf(": ") + 2) + ".");
        }
        ByteBuffer block = ByteBuffer.allocateDirect(ProbeQueuePair.BYTES);
        PathSpeed speed = PathSpeed.measure(
                () -> discard(block, 0),
                () -> discard(block, WRITES_AT_ONCE),
                (long) WRITES_AT_ONCE * block.capacity());
        String works = "works to %s, interface MTU %d, %s"
                .formatted(
                        DoctorConnection.textOf(listener.stream.remoteAddress()),
                        Math.min(listener.interfaceMtu(), peerMtu),
                        speed);
        List<String> problems = listener.stream.path().passedOver();
        return problems.isEmpty()
                ? new CheckResult(Severity.OK, "tcp", works)
                : new CheckResult(
                        Severity.FAIL,
                        "tcp",
                        "%s, but not on the network that VERBENA_NETWORK names (%s). Route and admit that address and port."
                                .formatted(works, String.join("; ", problems)));
    }

    private static boolean namesMtu(String problem) {
        return problem.contains("MTU");
    }

    private void discard(ByteBuffer block, int blocks) throws IOException {
        listener.begin(DoctorConnection.Request.DISCARD);
        listener.out.writeLong((long) blocks * block.capacity());
        listener.out.flush();
        for (int i = 0; i < blocks; i++) listener.stream.write(block.clear());
        var _ = listener.readText();
    }

    /** A NIC that gets only short packets across is tried again with each smaller MTU. */
    private CheckResult check(String own, String theirs, Severity ifBroken) throws IOException, InterruptedException {
        String subject = DeviceSetup.isNic(own) ? own + " to " + theirs : own;
        Mtu failedMtu = null;
        for (Mtu maxMtu = Mtu.MTU_4096; ; ) {
            try (var near = new ProbeQueuePair(own, listener.dataAddress, maxMtu, options)) {
                listener.begin(DoctorConnection.Request.CONNECT);
                listener.out.writeUTF(theirs);
                listener.out.writeLong(maxMtu.bytes());
                listener.writeBytes(near.pair.address().toBytes());
                String refusal = listener.readText();
                if (!refusal.isEmpty()) return new CheckResult(ifBroken, subject, "at the listener: " + refusal);
                QueuePairAddress far = QueuePairAddress.fromBytes(listener.readBytes());
                RemoteRegion remote = RemoteRegion.fromBytes(listener.readBytes());
                near.pair.connect(far);
                near.pair.tryWrite(0, near.region, 0, Long.BYTES, remote, 0);
                if (!near.await(1, SILENCE)) return new CheckResult(ifBroken, subject, explainSilence(near, far));
                Mtu mtu = near.pair.address().mtu().min(far.mtu());
                try {
                    return measure(subject, near, remote, mtu, failedMtu);
                } catch (Silence _) {
                    if (mtu == Mtu.MTU_256 || !DeviceSetup.isNic(own))
                        return new CheckResult(
                                Severity.FAIL,
                                subject,
                                "a short write works, but long transfers stall. Check the links for loss.");
                    if (failedMtu == null) failedMtu = mtu;
                    maxMtu = Mtu.of(mtu.bytes() / 2);
                }
            } catch (RdmaException | IllegalArgumentException failure) {
                return new CheckResult(ifBroken, subject, String.valueOf(failure.getMessage()));
            }
        }
    }

    private CheckResult measure(
            String subject, ProbeQueuePair near, RemoteRegion remote, Mtu mtu, @Nullable Mtu failedMtu)
            throws IOException, InterruptedException {
        int bytes = ProbeQueuePair.BYTES;
        MemorySegment written = near.region.segment().asSlice(0, bytes);
        for (long at = 0; at < bytes; at += Long.BYTES) written.set(JAVA_LONG, at, ~at);
        near.pair.tryWrite(0, near.region, 0, bytes, remote, 0);
        near.pair.tryRead(0, near.region, bytes, bytes, remote, 0);
        await(near, 2);
        if (written.mismatch(near.region.segment().asSlice(bytes)) != -1)
            return new CheckResult(
                    Severity.FAIL, subject, "a transfer came back changed. Do not use this path; see `dmesg`.");
        PathSpeed speed = PathSpeed.measure(
                () -> {
                    near.pair.tryRead(0, near.region, bytes, Long.BYTES, remote, 0);
                    await(near, 1);
                },
                () -> {
                    for (int i = 0; i < WRITES_AT_ONCE; i++) near.pair.tryWrite(0, near.region, 0, bytes, remote, 0);
                    await(near, WRITES_AT_ONCE);
                },
                (long) WRITES_AT_ONCE * bytes);
        String works = "works, MTU %d, %s".formatted(mtu.bytes(), speed);
        if (failedMtu != null)
            return new CheckResult(
                    Severity.FAIL,
                    subject,
                    "%s, but the path drops packets of the ports' MTU, %d, so the transports pass it over. Raise the switches' MTU, or lower the interfaces'."
                            .formatted(works, failedMtu.bytes()));
        OptionalLong narrowMtu = LongStream.of(near.count(COUNTERS.getLast()), countersOfListener()[1])
                .filter(found -> found > 0)
                .min();
        if (narrowMtu.isEmpty()) return new CheckResult(Severity.OK, subject, works);
        return new CheckResult(
                Severity.NOTE,
                subject,
                "works in fragments, path MTU %d, %s. Raise the routers' MTU, or lower the interfaces' to that, for more speed."
                        .formatted(narrowMtu.getAsLong(), speed));
    }

    private static void await(ProbeQueuePair near, int requests) throws Silence, InterruptedException {
        if (!near.await(requests, SILENCE.multipliedBy(2))) throw new Silence();
    }

    private long[] countersOfListener() throws IOException {
        listener.begin(DoctorConnection.Request.COUNT);
        return new long[] {listener.readNumber(), listener.readNumber()};
    }

    /** Says why a short write got no answer, although TCP works. */
    private String explainSilence(ProbeQueuePair near, QueuePairAddress far) throws IOException {
        String device = near.device.name();
        if (near.refusal().isPresent()) return near.refusal().get();
        if (device.equals("shm"))
            return "not available: the listener is on another host, in another network namespace, or another user.";
        QueuePairAddress own = near.pair.address();
        if (DeviceSetup.isNic(device))
            return NO_ANSWER
                    + " %s to GID %s. Check that the two ports are on one fabric, and set VERBENA_NETWORK or VERBENA_GID_INDEX to pick other GIDs."
                            .formatted(far.gid(), own.gid());
        String dialled = DoctorConnection.textOf(listener.stream.remoteAddress());
        String local = DoctorConnection.textOf(listener.stream.localAddress());
        if (!dialled.equals(peerAddress) || !local.equals(ownAddressAtPeer))
            return "NAT or a proxy lies between the hosts: %s to %s arrives as %s to %s. udp cannot cross that. Use tcp, as auto does, or the host's network."
                    .formatted(local, dialled, ownAddressAtPeer, peerAddress);
        if (!listener.stream.path().passedOver().stream().allMatch(PathChecks::namesMtu))
            return "no answer on the network that VERBENA_NETWORK names, which TCP does not cross either. Mend that first.";
        boolean hasArrived = countersOfListener()[0] > 0;
        if (hasArrived && near.count(COUNTERS.getFirst()) > 0)
            return "packets arrive at both ends, but are not valid there. Something on the path rewrites or damages them.";
        QueuePairAddress blocked = hasArrived ? own : far;
        return "TCP gets through, but no packet reaches UDP port %d of %s, so a firewall drops them. Open that port, or name an open one with VERBENA_DEVICE=udp:ADDRESS:PORT."
                .formatted(
                        blocked.lid() == 0 ? ROCE_PORT : blocked.lid(),
                        blocked.gid().toInetAddress().getHostAddress());
    }
}
