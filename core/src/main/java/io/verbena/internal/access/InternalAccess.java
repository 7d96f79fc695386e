package io.verbena.internal.access;

import io.verbena.internal.linux.Linux;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.provider.spi.CompletionQueueHandle;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.transport.Secret;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.Region;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Reaches the private parts of the exported {@link Context}, {@link Lease}, {@link Secret} and verbs. */
public final class InternalAccess {
    private static final MethodHandle CONTEXT_STATE;
    private static final MethodHandle NEW_CONTEXT;
    private static final MethodHandle BLOCK;
    private static final MethodHandle OFFSET;
    private static final MethodHandle NEW_LEASE;
    private static final MethodHandle PROVE;
    private static final MethodHandle QUEUE_PAIR_HANDLE;
    private static final MethodHandle REGION_HANDLE;
    private static final MethodHandle DEVICE_HANDLE;
    private static final MethodHandle COMPLETION_QUEUE_HANDLE;

    static {
        try {
            MethodHandles.Lookup context = MethodHandles.privateLookupIn(Context.class, MethodHandles.lookup());
            MethodHandles.Lookup lease = MethodHandles.privateLookupIn(Lease.class, MethodHandles.lookup());
            CONTEXT_STATE = context.findGetter(Context.class, "contextState", ContextState.class);
            NEW_CONTEXT = context.findConstructor(
                    Context.class,
                    MethodType.methodType(void.class, ContextOptions.class, Platform.class, Adapters.class));
            BLOCK = lease.findVirtual(Lease.class, "block", MethodType.methodType(Block.class, ContextState.class));
            OFFSET = lease.findGetter(Lease.class, "offset", long.class);
            NEW_LEASE = lease.findConstructor(
                    Lease.class,
                    MethodType.methodType(void.class, ContextState.class, Block.class, long.class, long.class));
            PROVE = MethodHandles.privateLookupIn(Secret.class, MethodHandles.lookup())
                    .findVirtual(Secret.class, "prove", MethodType.methodType(byte[].class, byte[].class));
            QUEUE_PAIR_HANDLE = MethodHandles.privateLookupIn(QueuePair.class, MethodHandles.lookup())
                    .findGetter(QueuePair.class, "handle", QueuePairHandle.class);
            REGION_HANDLE = MethodHandles.privateLookupIn(Region.class, MethodHandles.lookup())
                    .findGetter(Region.class, "handle", RegionHandle.class);
            COMPLETION_QUEUE_HANDLE = MethodHandles.privateLookupIn(CompletionQueue.class, MethodHandles.lookup())
                    .findGetter(CompletionQueue.class, "handle", CompletionQueueHandle.class);
            DEVICE_HANDLE = MethodHandles.privateLookupIn(Device.class, MethodHandles.lookup())
                    .findGetter(Device.class, "handle", DeviceHandle.class);
        } catch (ReflectiveOperationException failure) {
            throw new LinkageError(failure.getMessage(), failure);
        }
    }

    private InternalAccess() {}

    public static ContextState contextState(Context context) {
        try {
            return (ContextState) CONTEXT_STATE.invokeExact(context);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static Context newContext(ContextOptions options, Platform platform, Adapters adapters) {
        try {
            return (Context) NEW_CONTEXT.invokeExact(options, platform, adapters);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Throws if the lease is closed, or belongs to another context. */
    public static Block block(Lease lease, ContextState contextState) {
        try {
            return (Block) BLOCK.invokeExact(lease, contextState);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Returns where the lease begins in its block. */
    public static long offset(Lease lease) {
        try {
            return (long) OFFSET.invokeExact(lease);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** The lease takes over one reference to the block. */
    public static Lease newLease(ContextState contextState, Block block, long offset, long size) {
        try {
            return (Lease) NEW_LEASE.invokeExact(contextState, block, offset, size);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static QueuePairHandle handle(QueuePair pair) {
        try {
            return (QueuePairHandle) QUEUE_PAIR_HANDLE.invokeExact(pair);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static DeviceHandle handle(Device device) {
        try {
            return (DeviceHandle) DEVICE_HANDLE.invokeExact(device);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static RegionHandle handle(Region region) {
        try {
            return (RegionHandle) REGION_HANDLE.invokeExact(region);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static CompletionQueueHandle handle(CompletionQueue queue) {
        try {
            return (CompletionQueueHandle) COMPLETION_QUEUE_HANDLE.invokeExact(queue);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    public static byte[] prove(Secret secret, byte[] message) {
        try {
            return (byte[]) PROVE.invokeExact(secret, message);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }
}
