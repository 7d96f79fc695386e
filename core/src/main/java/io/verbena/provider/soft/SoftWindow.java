package io.verbena.provider.soft;

import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WindowHandle;
import io.verbena.provider.spi.WorkRequest;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A memory window of type 2. While it is bound, the locks of the queue pair that has bound it guard its fields. */
final class SoftWindow implements WindowHandle {
    private final SoftDevice device;
    private final int domain;
    private final int firstKey;
    private Runnable release = () -> {};

    /** It is set last and cleared first, so that another queue pair never reads the other fields. */
    private volatile @Nullable SoftQueuePair pair;

    private @Nullable SoftRegion region;
    private int key;
    private long address;
    private long size;
    private int rights;

    SoftWindow(SoftDevice device, int domain, int firstKey) {
        this.device = device;
        this.domain = domain;
        this.firstKey = firstKey;
        this.key = firstKey;
    }

    /** Returns false, and changes nothing, if the request is not allowed. */
    boolean tryBind(SoftQueuePair binder, WorkRequest request) {
        SoftRegion target = device.regions.find(
                request.immediate, domain, request.remoteAddress, request.operand, AccessFlags.MW_BIND);
        if (pair != null || binder.domain != domain || target == null) return false;
        region = target;
        key = request.remoteKey;
        address = request.remoteAddress;
        size = request.operand;
        rights = (int) request.expected;
        pair = binder;
        return true;
    }

    /** Invalidating a key twice is no error, because both ends may do so at the same time. */
    boolean tryInvalidate(SoftQueuePair through, int givenKey) {
        SoftQueuePair binder = pair;
        if (key != givenKey || through.domain != domain || (binder != null && !binder.equals(through))) return false;
        // An unbound window may just be getting bound under the lock of another queue pair.
        if (binder != null) pair = null;
        return true;
    }

    /** Returns the region behind the window if the key grants this access through that queue pair, or else null. */
    @Nullable
    SoftRegion find(SoftQueuePair through, int givenKey, long from, long length, int wanted) {
        if (!through.equals(pair)) return null;
        SoftRegion target = Objects.requireNonNull(region);
        boolean isAllowed =
                key == givenKey && (rights & wanted) == wanted && SoftRegion.contains(address, size, from, length);
        return isAllowed && target.allows(domain, from, length, AccessFlags.MW_BIND) ? target : null;
    }

    void onClose(Runnable action) {
        release = action;
    }

    @Override
    public int firstKey() {
        return firstKey;
    }

    @Override
    public void close() {
        device.regions.remove(this);
        device.quiesce();
        release.run();
    }
}
