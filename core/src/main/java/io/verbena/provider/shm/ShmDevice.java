package io.verbena.provider.shm;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.Linux;
import io.verbena.provider.cm.CmCounters;
import io.verbena.provider.soft.ServiceThread;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.ProviderAddressHandle;
import java.security.SecureRandom;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The {@code shm} device. Each call to {@link #open} creates a separate device, identified by a random GID. */
public final class ShmDevice extends SoftDevice {
    public static final String NAME = "shm";

    static final Mtu MTU = Mtu.MTU_4096;

    /** GIDs come from fd00::/8, the range for addresses that are picked at random. */
    private static final long GID_PREFIX = 0xFDL << 56;

    final Gid gid = Gid.of(GID_PREFIX | random().nextLong() >>> 8, random().nextLong());
    final ShmCounters counters = (ShmCounters) counterRegistry;
    final CmCounters cmCounters = new CmCounters(counterRegistry);
    final DeviceDirectory directory;
    final ExportedRegions exports;
    final PeerLinks links;

    private final BitSet workerIndexes = new BitSet();
    private final NativeMemory directoryMemory;
    private final ServiceThread service;

    private ShmDevice(NativeMemory directoryMemory) {
        super(new SecureRandom(), new ShmCounters());
        this.directoryMemory = directoryMemory;
        this.directory = new DeviceDirectory(directoryMemory.segment());
        this.exports = new ExportedRegions(directory);
        this.links = new PeerLinks(this, gid);
        this.service = new ServiceThread(this, links);
    }

    public static ShmDevice open() {
        if (!Linux.IS_SUPPORTED) {
            throw new RdmaException(RdmaException.Kind.UNAVAILABLE, "shm needs Linux on x86-64 or AArch64. Use udp.");
        }
        NativeMemory directoryMemory = NativeMemory.allocateShareable("verbena-directory", DeviceDirectory.BYTES);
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
    FileDescriptorHandle directoryFile() {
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
    public NativeMemory allocate(long bytes) {
        return NativeMemory.allocateShareable("verbena-region", bytes);
    }

    @Override
    public ConnectionManagerHandle newConnectionManager() {
        return new ShmConnectionManager(this);
    }

    @Override
    public WorkerService service() {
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
    protected SoftQueuePair newQueuePair(SoftQueuePair.Arguments arguments) {
        return new ShmQueuePair(this, arguments);
    }

    @Override
    protected ProviderAddressHandle newRoute(Route route) {
        return ShmAddressHandle.of(route);
    }

    @Override
    protected boolean canUseKey(int key) {
        return exports.hasRoomFor(key);
    }

    @Override
    protected Runnable publish(SoftRegion region, NativeMemory memory, boolean ownsMemory) {
        return exports.publish(region, memory, ownsMemory);
    }

    @Override
    public void close() {
        service.stop();
        links.close();
        directoryMemory.release();
    }
}
