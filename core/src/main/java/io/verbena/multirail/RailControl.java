package io.verbena.multirail;

import io.verbena.base.RdmaException;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Carries the control datagrams of a rail between two RDMA devices. Any datagram may be lost. */
abstract sealed class RailControl permits DatagramRailControl, ConnectedRailControl {
    final Rail rail;

    /** Why no datagram can be sent at present, if that is known. */
    @Nullable
    String failure;

    RailControl(Rail rail) {
        this.rail = rail;
    }

    /** Returns the memory in which datagrams are written. */
    abstract MemorySegment memory();

    /** Returns where in {@link #memory} to write the next datagram. */
    abstract long claim();

    abstract void send(long at, long bytes);

    /** Returns false while a datagram would be dropped, and a completion will end that. */
    boolean hasRoom() {
        return true;
    }

    /** Takes the next step towards being able to send. Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    abstract void open();

    /** Like {@link #open}, but keeps the failure. */
    final void tryOpen() {
        try {
            open();
        } catch (RdmaException | IllegalArgumentException cause) {
            failure = String.valueOf(cause.getMessage());
        }
    }

    /** The rail is about to get data queue pairs. Throws {@link RdmaException} if the device has no room. */
    void onChosen() {}

    /** The caller has no use for this path, which may give up its queue pair. */
    void onUnused() {}

    /** Returns the flags that this end's probes have for the peer's control. */
    int probeFlags() {
        return 0;
    }

    /** @param source the number of the queue pair that sent the probe */
    void onProbe(int flags, int source) {}

    /** This end's port has another address. */
    abstract void onAddressChanged();

    abstract void close();
}
