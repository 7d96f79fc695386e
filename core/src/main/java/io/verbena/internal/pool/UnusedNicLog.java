package io.verbena.internal.pool;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** Warns, once for each of a context's NICs, that the NIC is active and yet was passed over. Thread-safe. */
public final class UnusedNicLog {
    private final Set<String> warned = ConcurrentHashMap.newKeySet();
    private final List<Adapter> devices;

    UnusedNicLog(List<Adapter> devices) {
        this.devices = devices;
    }

    void warn(String nic, String reason) {
        if (!warned.add(nic)) return;
        System.getLogger(UnusedNicLog.class.getName())
                .log(
                        Level.WARNING,
                        "The NIC %s is not used, so connections may be slower (%s). `verbena doctor` tests it."
                                .formatted(nic, reason));
    }

    /** Looks at a new connection, whose devices {@code chosen} names with commas between them. */
    public void onPathChosen(String chosen, List<String> passedOver) {
        if (passedOver.isEmpty()
                || Stream.of(chosen.split(",", -1)).anyMatch(name -> Adapter.Kind.of(name) == Adapter.Kind.NIC)) return;
        for (Adapter nic : devices) {
            if (nic.kind != Adapter.Kind.NIC || !nic.isUp()) continue;
            passedOver.stream()
                    .filter(reason -> Stream.of(nic + ": ", nic + " to ", Adapter.Kind.NIC + ": ")
                            .anyMatch(reason::contains))
                    .findFirst()
                    .ifPresent(reason -> warn(nic.toString(), reason));
        }
    }
}
