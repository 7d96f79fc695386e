package io.verbena.shm;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.linux.Descriptor;
import io.verbena.linux.Linux;
import io.verbena.soft.Service;
import io.verbena.soft.ServiceThread;
import io.verbena.soft.SoftDevice;
import io.verbena.soft.SoftQueuePair;
import io.verbena.soft.SoftRegion;
import io.verbena.soft.Worker;
import io.verbena.spi.Memory;
import io.verbena.spi.RouteHandle;
import java.security.SecureRandom;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The {@code shm} device. Each opening is a device of its own, named by a random GID. */
public final class ShmDevice extends SoftDevice {
    public static final String NAME = "shm";

    static final Mtu MTU = Mtu.MTU_4096;

    /** GIDs come from fd00::/8, the range for addresses that are picked at random. */
    private static final long GID_PREFIX = 0xFDL << 56;

    final Gid gid = Gid.of(GID_PREFIX | random().nextLong() >>> 8, random().nextLong());
    final ShmCounters counters = new ShmCounters(tally);
    final Directory directory;
    final Exports exports;
    final Switchboard switchboard;

    private final BitSet workerIndexes = new BitSet();
    private final Memory directoryMemory;
    private final ServiceThread service;

    private ShmDevice(Memory directoryMemory) {
        super(new SecureRandom());
        this.directoryMemory = directoryMemory;
        this.directory = new Directory(directoryMemory.segment());
        this.exports = new Exports(directory);
        this.switchboard = new Switchboard(this, gid);
        this.service = new ServiceThread(this, switchboard);
    }

    public static ShmDevice open() {
        if (!Linux.IS_SUPPORTED) {
            throw new RdmaException(RdmaException.Kind.UNAVAILABLE, "shm needs Linux on x86-64 or AArch64. Use udp.");
        }
        Memory directoryMemory = Memory.allocateShareable("verbena-directory", Directory.BYTES);
        try {
            var device = new ShmDevice(directoryMemory);
            device.service.start();
            return device;
        } catch (RuntimeException failure) {
            directoryMemory.release();
            throw failure;
        }
    }

    @Nullable
    Descriptor directoryFile() {
        return directoryMemory.file();
    }

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public List<Port> ports() {
        List<GidEntry> gids = List.of(GidEntry.of(0, gid, Fabric.SHARED_MEMORY, null));
        return List.of(Port.of(1, PortState.ACTIVE, LinkLayer.SHARED_MEMORY, MTU, 0, gids));
    }

    @Override
    public Memory allocate(long bytes) {
        return Memory.allocateShareable("verbena-region", bytes);
    }

    @Override
    public Service service() {
        return service;
    }

    @Override
    protected Worker acquireWorker() {
        var worker = new ShmWorker(service, directory, workerIndexes.nextClearBit(0));
        workerIndexes.set(worker.index);
        addWorker(worker);
        return worker;
    }

    @Override
    protected void releaseWorker(Worker worker) {
        removeWorker(worker);
        worker.retire();
        workerIndexes.clear(((ShmWorker) worker).index);
    }

    @Override
    protected SoftQueuePair newQueuePair(SoftQueuePair.Parts parts) {
        return new ShmQueuePair(this, parts);
    }

    @Override
    protected RouteHandle newRoute(Route route) {
        return ShmRoute.of(route);
    }

    @Override
    protected boolean canUseKey(int key) {
        return exports.hasRoomFor(key);
    }

    @Override
    protected Runnable publish(SoftRegion region, Memory memory, boolean ownsMemory) {
        return exports.publish(region, memory, ownsMemory);
    }

    @Override
    public void close() {
        service.stop();
        switchboard.close();
        directoryMemory.release();
    }
}
