package io.verbena.provider.ibverbs;

import io.verbena.base.QueueSizes;
import io.verbena.base.RdmaException;
import io.verbena.base.RdmaException.Kind;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.SystemErrors;
import java.util.OptionalLong;

/** Translates libibverbs failures into exceptions with advice. A message names a cause only after checking it. */
final class IbverbsErrors {
    private static final long PAGE_SLACK = 2 * 4096;

    private IbverbsErrors() {}

    static RdmaException ofRegistration(String device, long bytes, SystemCallException failure) {
        String action = "register %d bytes on %s".formatted(bytes, device);
        OptionalLong lockable = SysFs.lockableBytes();
        boolean isOverLimit = lockable.isPresent() && bytes + PAGE_SLACK > lockable.getAsLong();
        if (isOverLimit && (failure.errno() == Errno.ENOMEM || failure.errno() == Errno.EPERM)) {
            return toException(Kind.EXHAUSTED, action, failure, lockedMemoryAdvice(lockable.getAsLong()));
        }
        if (failure.errno() != Errno.EFAULT) return SystemErrors.explain(action, failure);
        return toException(
                Kind.FAILED, action, failure, "The range is not mapped, or is read-only or a file's. Use allocate.");
    }

    /**
     * @param kind a plural, such as "queue pairs"
     * @param pinnedBytes about how much memory the queue pins, which counts towards RLIMIT_MEMLOCK as a region does
     */
    static RuntimeException ofQueue(String device, String kind, long pinnedBytes, SystemCallException failure) {
        String action = "make more %s on %s".formatted(kind, device);
        if (failure.errno() == Errno.EOPNOTSUPP)
            return toException(Kind.UNSUPPORTED, action, failure, "Use another device.");
        if (!isShortage(failure)) return failure;
        long lockable = SysFs.lockableBytes().orElse(Long.MAX_VALUE);
        String advice = pinnedBytes + PAGE_SLACK > lockable
                ? "This one needs about %d bytes. %s".formatted(pinnedBytes, lockedMemoryAdvice(lockable))
                : "The " + kind + " may be used up, counting all processes: close some, and see `rdma resource`.";
        return toException(Kind.EXHAUSTED, action, failure, advice);
    }

    static boolean isShortage(SystemCallException failure) {
        return failure.errno() == Errno.ENOMEM || failure.errno() == Errno.EAGAIN || failure.errno() == Errno.ENOSPC;
    }

    /** The caller has checked that the device can make a smaller queue pair. */
    static RdmaException ofSizes(String device, QueueSizes sizes, SystemCallException failure) {
        return toException(
                Kind.UNSUPPORTED,
                "make a queue pair of %s on %s".formatted(sizes, device),
                failure,
                "A NIC may not reach all of its limits at once. Ask for fewer pieces, or for less depth.");
    }

    static RdmaException ofReuse(String device, SystemCallException failure) {
        return toException(
                Kind.UNSUPPORTED,
                "use a queue pair on %s again after a reset".formatted(device),
                failure,
                "This driver takes RESET for ERROR. Close the queue pair, and make a new one.");
    }

    static boolean isUnreachable(SystemCallException failure) {
        return failure.errno() == Errno.ETIMEDOUT
                || failure.errno() == Errno.EHOSTUNREACH
                || failure.errno() == Errno.ENETUNREACH;
    }

    static RuntimeException ofRoute(String device, Object route, SystemCallException failure) {
        String advice = switch (failure.errno()) {
            case Errno.ENODATA, Errno.ENODEV -> "The local GID has gone. Choose the path again.";
            case Errno.ETIMEDOUT, Errno.EHOSTUNREACH, Errno.ENETUNREACH ->
                "The peer's address cannot be reached from this GID. Check with `ping`, or choose another GID.";
            case Errno.EINVAL -> "Check that both GIDs are of one address family and RoCE version.";
            default -> null;
        };
        return advice == null
                ? failure
                : toException(Kind.UNAVAILABLE, "use the route from " + device + " " + route, failure, advice);
    }

    private static String lockedMemoryAdvice(long lockable) {
        return "RLIMIT_MEMLOCK lets this process pin only " + lockable + " more bytes. Raise it with `ulimit -l"
                + " unlimited`, LimitMEMLOCK= in a systemd unit, or `--ulimit memlock=-1` for a container.";
    }

    private static RdmaException toException(Kind kind, String action, SystemCallException failure, String advice) {
        return new RdmaException(kind, "Cannot %s (%s). %s".formatted(action, failure.getMessage(), advice), failure);
    }
}
