package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Opcode;
import io.verbena.conformance.Host;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.UdQueuePair;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests who may connect, and what a process needs. These tests change user and namespaces, so they need root. */
@Tag("system")
class IsolationTest {
    private static final List<String> AS_NOBODY = List.of(
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "--inh-caps=+dac_read_search",
            "--ambient-caps=+dac_read_search");

    /** Reads its own memory through a looped queue pair, and then sends a datagram to the address that it is given. */
    static final class UnbiasedThread {
        private UnbiasedThread() {}

        public static void main(String[] arguments) {
            try (Device device = Device.open("shm")) {
                Host host = Host.on(device);
                RcQueuePair looped = host.rc(QueuePairOptions.defaults());
                looped.connect(looped.address());
                host.warmUp(looped, host.memory.remote());
                UdQueuePair pair = host.activeUd(QueuePairOptions.defaults());
                pair.trySend(
                        1,
                        host.memory,
                        0,
                        8,
                        pair.newDestination(
                                QueuePairAddress.fromBytes(HexFormat.of().parseHex(arguments[0]))));
                host.expect(1, Opcode.SEND);
                System.out.println("refused " + device.counters().get("peers.links_refused"));
            }
        }
    }

    @Test
    void anUnprivilegedUserWorksAloneButCannotReachAnotherUsersDevice() throws Exception {
        try (Device device = Device.open("shm")) {
            Host host = Host.on(device);

            assertThat(runSendingProcess(host, AS_NOBODY)).isEqualTo("1");

            ProcessResources.await(() -> device.counters().get("peers.links_refused") == 1);
            assertThat(device.counters().get("peers.links_refused")).isEqualTo(1);
            host.expectNothing();
        }
    }

    @Test
    void aPeerNeedsNeitherDevShmNorTheSameProcessIds() throws Exception {
        List<String> inOwnNamespaces = List.of(
                "unshare",
                "--pid",
                "--ipc",
                "--fork",
                "--mount-proc",
                "sh",
                "-c",
                "mount -t tmpfs -o ro none /dev/shm && exec \"$@\"",
                "-");
        try (Device device = Device.open("shm")) {
            Host host = Host.on(device);

            assertThat(runSendingProcess(host, inOwnNamespaces)).isEqualTo("0");

            host.expect(1, Opcode.RECEIVE);
        }
    }

    private static String runSendingProcess(Host host, List<String> wrapper) throws InterruptedException {
        UdQueuePair pair = host.activeUd(QueuePairOptions.defaults());
        pair.tryReceive(1, host.memory, 0, 100);
        try (ChildProcess child = ChildProcess.start(ChildProcess.under(
                wrapper,
                ChildProcess.javaCommand(
                        UnbiasedThread.class,
                        HexFormat.of().formatHex(pair.address().toBytes()))))) {
            return child.awaitSuccess().awaitOutput("refused ");
        }
    }
}
