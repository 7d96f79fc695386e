package io.verbena.cli.conformance;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** The two ends of one check, on one device. Closing the device closes everything that the check has made. */
final class Loopback {
    /** The longest message, which takes many packets at any MTU. */
    static final int MAX_BYTES = 100_003;

    private static final int DEPTH = 16;

    final Device device;
    final ProtectionDomain domain;
    final PeerTimeout timeout;
    final QueuePairOptions options;
    final int mtu;
    final boolean isSoftRoce;
    final LoopbackEnd requester;
    final LoopbackEnd responder;

    /** Two RC queue pairs that are connected to each other. */
    record Connection(RcQueuePair requester, RcQueuePair responder) {}

    /** The memory gets only the optional rights that the check needs, so that a refused right fails no other check. */
    Loopback(Device device, DeviceSetup setup, Set<Capability> needs) {
        this.device = device;
        LocalPath path = device.choosePath(setup.pathOptions());
        options = setup.queuePairOptions(device, path)
                .sendDepth(DEPTH)
                .receiveDepth(DEPTH)
                .build();
        mtu = path.port().mtu().bytes();
        isSoftRoce = setup.isSoftRoce();
        timeout = new PeerTimeout(setup.options().connectTimeout());
        domain = device.newDomain();
        Set<Access> rights = EnumSet.of(Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ);
        if (needs.contains(Capability.ATOMICS)) rights.add(Access.REMOTE_ATOMIC);
        if (needs.contains(Capability.MEMORY_WINDOWS)) rights.add(Access.MW_BIND);
        requester = new LoopbackEnd("requester", domain, rights, 4 * DEPTH, timeout);
        responder = new LoopbackEnd("responder", domain, rights, 4 * DEPTH, timeout);
    }

    /** Returns the sizes at which devices change how they carry a message. */
    List<Integer> sizes() {
        return List.of(0, 1, 32, 33, mtu - 1, mtu, mtu + 1, 2 * mtu, MAX_BYTES);
    }

    String describeSizes() {
        return "%d sizes from 0 to %d bytes, around the MTU of %d".formatted(sizes().size(), MAX_BYTES, mtu);
    }

    Connection connect() {
        return connect(options, options);
    }

    Connection connect(QueuePairOptions ofRequester, QueuePairOptions ofResponder) {
        var connection = new Connection(
                domain.newRcQueuePair(requester.completions, ofRequester),
                domain.newRcQueuePair(responder.completions, ofResponder));
        connect(connection.requester(), connection.responder());
        return connection;
    }

    static void connect(ConnectedQueuePair one, ConnectedQueuePair other) {
        one.connect(other.address());
        other.connect(one.address());
    }

    void compareMemory() {
        requester.compareMemory();
        responder.compareMemory();
    }

    static void checkPosted(boolean isPosted) {
        check(isPosted, "A queue that has room refused a request");
    }

    static void checkEqual(String what, long expected, long found) {
        check(found == expected, "%s is %d, and should be %d".formatted(what, found, expected));
    }

    static void check(boolean holds, String fault) {
        if (!holds) throw fault(fault);
    }

    static CommandFailure fault(String what) {
        return new CommandFailure(what + ". The device or Verbena is at fault; please report it.");
    }
}
