package io.verbena.internal.pool;

import io.verbena.internal.linux.Linux;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.verbs.Device;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Makes a {@link Device} of a provider's device that has no name by which users could open it. */
public final class DeviceWrapper {
    private DeviceWrapper() {}

    /** {@link Device}'s constructor is private, because a public one would expose the provider interface. */
    public static Device wrap(DeviceHandle handle) {
        try {
            return (Device) MethodHandles.privateLookupIn(Device.class, MethodHandles.lookup())
                    .findConstructor(Device.class, MethodType.methodType(void.class, DeviceHandle.class))
                    .invokeExact(handle);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }
}
