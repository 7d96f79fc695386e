package io.verbena.cli.inspect;

import io.verbena.base.Access;
import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.regex.Pattern;

/** One end of a path that {@code doctor} tries: a device, an RC queue pair, and a region to write to and read from. */
final class ProbeQueuePair implements AutoCloseable {
    static final int BYTES = 1 << 20;
    static final int DEPTH = 8;

    final Device device;
    final RcQueuePair pair;

    /** Its first half is what is written, and its second half gets what is read back. */
    final Region region;

    private final CompletionQueue completions;
    private String failure = "";
    private boolean isRefused;

    /** Throws {@link RdmaException} if the device cannot be used. */
    ProbeQueuePair(String name, InetAddress local, Mtu maxMtu, ContextOptions options) {
        var setup = new DeviceSetup(name.equals("udp") ? udpOf(options) : name, local, options);
        this.device = setup.open();
        try {
            LocalPath chosen = device.choosePath(setup.pathOptions());
            ProtectionDomain domain = device.newDomain();
            this.completions = device.newCompletionQueue(2 * DEPTH);
            this.pair = domain.newRcQueuePair(
                    completions,
                    setup.queuePairOptions(device, chosen)
                            .maxMtu(maxMtu.min(chosen.port().mtu()))
                            .sendDepth(DEPTH)
                            .receiveDepth(1)
                            .build());
            this.region = domain.allocate(2L * BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ);
        } catch (RuntimeException unusable) {
            device.close();
            throw unusable;
        }
    }

    /** Returns the {@code udp} device that the transports would use. */
    private static String udpOf(ContextOptions options) {
        return Pattern.compile(",")
                .splitAsStream(options.device())
                .map(String::strip)
                .filter(name -> name.startsWith("udp:"))
                .findFirst()
                .orElse("udp");
    }

    /** Returns whether that many requests succeed in time. */
    boolean await(int requests, Duration timeout) throws InterruptedException {
        for (int left = requests; left > 0 && failure.isEmpty(); ) {
            int completed = completions.await(this::onCompletion, left, timeout);
            if (completed == 0) return false;
            left -= completed;
        }
        return failure.isEmpty();
    }

    private void onCompletion(Completion completion) {
        if (!completion.isSuccess() && failure.isEmpty()) {
            failure = completion.explanation();
            isRefused = completion.status() != Status.RETRY_EXC_ERR;
        }
    }

    /** Returns why a request has failed, unless the cause is silence. */
    Optional<String> refusal() {
        return isRefused ? Optional.of(failure) : Optional.empty();
    }

    /** Returns 0 on a device that has no such counter. */
    long count(String counter) {
        return device.counters().snapshot().getOrDefault(counter, 0L);
    }

    @Override
    public void close() {
        device.close();
    }
}
