package io.verbena.provider.ibverbs;

import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.DeviceHandle;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** Lists and opens the devices of libibverbs, and explains why a device that the kernel has is missing. */
public final class IbverbsProvider {
    private IbverbsProvider() {}

    public static List<String> names() {
        return library()
                .map(library -> withDevices(library, devices -> List.copyOf(devices.keySet())))
                .orElse(List.of());
    }

    /** Returns empty if there is no such device. */
    public static Optional<DeviceHandle> open(String name) {
        return library()
                .flatMap(library -> withDevices(
                        library,
                        devices -> Optional.ofNullable(devices.get(name))
                                .map(device ->
                                        IbverbsDevice.adopt(library, name, openContext(library, name, device)))));
    }

    private static long openContext(LibIbverbs library, String name, long device) {
        try {
            return library.create("ibv_open_device", device, 0, 0, 0);
        } catch (SystemCallException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot open %s (%s). %s".formatted(name, failure.getMessage(), whyUnusable(name, failure.errno())),
                    failure);
        }
    }

    /** Returns the problems that keep NICs from being used. Each names a cause and its remedy. */
    public static List<String> problems() {
        if (!Linux.IS_SUPPORTED) return List.of("RDMA NICs need Linux on x86-64 or AArch64.");
        List<String> problems = new ArrayList<>();
        List<String> usable = names();
        if (library().isEmpty()) {
            problems.add("libibverbs.so.1 is not installed, so no NIC can be used. Install it with `apt install"
                    + " libibverbs1 ibverbs-providers` or `dnf install libibverbs`.");
        } else {
            for (String name : SysFs.devices()) {
                if (!usable.contains(name))
                    problems.add("The kernel has " + name + ", but libibverbs does not. " + whyUnusable(name, 0));
            }
        }
        if (usable.isEmpty() && !SysFs.hasVerbsSupport()) {
            problems.add("The kernel has no RDMA support loaded. With an RDMA NIC, load it with `modprobe ib_uverbs`.");
        }
        return problems;
    }

    private static String whyUnusable(String name, int errno) {
        if (errno == Errno.EMFILE) return "Raise the descriptor limit with `ulimit -n`.";
        return SysFs.whyNodeIsUnusable(name)
                .orElse(
                        errno == 0
                                ? "Install its user-space driver with `apt install ibverbs-providers`."
                                : "See `dmesg`, and check that `ulimit -l` and any device cgroup allow it.");
    }

    private static Optional<LibIbverbs> library() {
        return Linux.IS_SUPPORTED ? LibIbverbs.load() : Optional.empty();
    }

    /** Runs {@code use} before the device list is freed, because freeing it invalidates the device pointers. */
    private static <T> T withDevices(LibIbverbs library, Function<Map<String, Long>, T> use) {
        long list = library.call("ibv_get_device_list", 0, 0, 0);
        if (list == 0) return use.apply(Map.of());
        try {
            Map<String, Long> devices = new LinkedHashMap<>();
            for (long entry = list; LibIbverbs.longAt(entry) != 0; entry += Long.BYTES) {
                long device = LibIbverbs.longAt(entry);
                devices.put(LibIbverbs.stringAt(library.call("ibv_get_device_name", device, 0, 0)), device);
            }
            return use.apply(devices);
        } finally {
            library.destroy("ibv_free_device_list", list);
        }
    }
}
