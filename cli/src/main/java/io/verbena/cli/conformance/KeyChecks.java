package io.verbena.cli.conformance;

import static io.verbena.cli.conformance.Loopback.check;
import static io.verbena.cli.conformance.Loopback.checkEqual;
import static io.verbena.cli.conformance.Loopback.checkPosted;
import static io.verbena.cli.conformance.SendChecks.REQUEST;
import static io.verbena.cli.conformance.SendChecks.SOURCE;
import static io.verbena.cli.conformance.SendChecks.TARGET;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.Status;
import io.verbena.cli.conformance.Loopback.Connection;
import io.verbena.verbs.Completion;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;

/** The checks that a key opens its memory only while the key is valid, for regions and for memory windows. */
final class KeyChecks {
    private static final int BYTES = 8192;
    private static final long WINDOW_REQUEST = 3;

    /** Flips bits of the key's lowest byte, which devices vary to tell a stale key from the current one. */
    private static final int KEY_DAMAGE = 0x55;

    private KeyChecks() {}

    static String wrongKey(Loopback loopback) {
        RemoteRegion right = OneSidedChecks.target(loopback);
        RemoteRegion wrong = RemoteRegion.of(right.address(), right.size(), right.key() ^ KEY_DAMAGE);
        expectRefusedWrite(loopback, loopback.connect(), wrong);
        checkPosted(
                loopback.connect().requester().tryRead(REQUEST, loopback.requester.region, SOURCE, BYTES, wrong, 0));
        loopback.requester.expectFailure(REQUEST, Status.REM_ACCESS_ERR);
        return "a WRITE and a READ are refused, and change nothing";
    }

    /** The closed region is a second registration of the responder's memory, so that the memory can still be compared. */
    static String closedRegion(Loopback loopback) {
        Connection rc = loopback.connect();
        RemoteRegion remote;
        try (Region slice = loopback.domain.register(
                loopback.responder.region, TARGET, BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE)) {
            remote = slice.remote();
            OneSidedChecks.write(loopback, rc, remote, BYTES);
        }
        expectRefusedWrite(loopback, rc, remote);
        return "a WRITE is refused, and changes nothing";
    }

    static String window(Loopback loopback) {
        Connection rc = loopback.connect();
        RemoteRegion remote = bind(loopback, rc, loopback.domain.newMemoryWindow());
        OneSidedChecks.write(loopback, rc, remote, BYTES);
        OneSidedChecks.read(loopback, rc, remote, BYTES);
        return "serves a WRITE and a READ";
    }

    static String windowRange(Loopback loopback) {
        Connection rc = loopback.connect();
        RemoteRegion remote = bind(loopback, rc, loopback.domain.newMemoryWindow());
        var pastTheEnd = RemoteRegion.of(remote.address() + BYTES, BYTES, remote.key());
        checkPosted(rc.requester().tryWrite(REQUEST, loopback.requester.region, SOURCE, BYTES, pastTheEnd, 0));
        Completion write = loopback.requester.next(REQUEST);
        // Soft-RoCE compares a request only with the range of the window's region (check_rkey in Linux's rxe_resp.c).
        if (write.isSuccess() && loopback.isSoftRoce)
            throw new MissingFeature("a check of the range, which is a known fault of Soft-RoCE");
        check(write.status() == Status.REM_ACCESS_ERR, "A WRITE past the window's end was not refused: " + write);
        return "a WRITE past the end is refused, and changes nothing";
    }

    static String localInvalidate(Loopback loopback) {
        Connection rc = loopback.connect();
        MemoryWindow window = loopback.domain.newMemoryWindow();
        RemoteRegion first = bind(loopback, rc, window);
        OneSidedChecks.write(loopback, rc, first, BYTES);
        invalidate(loopback, rc, window);
        RemoteRegion second = bind(loopback, rc, window);
        check(second.key() != first.key(), "A second bind gave the same key");
        OneSidedChecks.write(loopback, rc, second, BYTES);
        invalidate(loopback, rc, window);
        expectRefusedWrite(loopback, rc, second);
        return "binds again under a new key, and a revoked key changes nothing";
    }

    static String remoteInvalidate(Loopback loopback) {
        Connection rc = loopback.connect();
        RemoteRegion remote = bind(loopback, rc, loopback.domain.newMemoryWindow());
        OneSidedChecks.write(loopback, rc, remote, BYTES);
        loopback.requester.refill();
        SendChecks.postReceive(loopback, rc.responder());
        checkPosted(rc.requester()
                .trySendWithInvalidate(
                        REQUEST, loopback.requester.region, SOURCE, 16, remote.key(), SendFlags.SIGNALED));
        Completion received = SendChecks.expectDelivery(loopback, 16);
        check(received.hasInvalidatedKey(), "The receive does not name the invalidated key");
        checkEqual("The invalidated key", remote.key(), received.invalidatedKey());
        expectRefusedWrite(loopback, rc, remote);
        return "the receive names the key, which then changes nothing";
    }

    private static RemoteRegion bind(Loopback loopback, Connection rc, MemoryWindow window) {
        Access[] rights = {Access.REMOTE_WRITE, Access.REMOTE_READ};
        checkPosted(rc.responder()
                .tryBind(WINDOW_REQUEST, window, loopback.responder.region, TARGET, BYTES, SendFlags.SIGNALED, rights));
        loopback.responder.expect(WINDOW_REQUEST, Opcode.BIND_WINDOW);
        return window.remote();
    }

    private static void invalidate(Loopback loopback, Connection rc, MemoryWindow window) {
        checkPosted(rc.responder().tryInvalidate(WINDOW_REQUEST, window, SendFlags.SIGNALED));
        loopback.responder.expect(WINDOW_REQUEST, Opcode.INVALIDATE_WINDOW);
    }

    /** The refusal ends the connection. */
    private static void expectRefusedWrite(Loopback loopback, Connection rc, RemoteRegion remote) {
        loopback.requester.refill();
        checkPosted(rc.requester().tryWrite(REQUEST, loopback.requester.region, SOURCE, 64, remote, 0));
        loopback.requester.expectFailure(REQUEST, Status.REM_ACCESS_ERR);
        loopback.compareMemory();
    }
}
