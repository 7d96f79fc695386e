package io.verbena.provider.roce;

import static io.verbena.transport.Testbed.privateLoopbackAddress;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Opcode;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UdQueuePair;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UdpDeviceTest {
    @Test
    void theFirstDeviceOfAnAddressTakesTheRocePortAndOthersTellTheirsAsTheirLid() {
        List<String> before = ProcessResources.now();
        String address = privateLoopbackAddress(5);
        try (Device first = Device.open("udp:" + address);
                Device second = Device.open("udp", InetAddress.ofLiteral(address))) {
            assertThat(first.ports().getFirst().lid()).isZero();
            assertThat(second.ports().getFirst().lid()).isBetween(1024, 0xBFFF);
            assertThat(second.defaultPath().gid().gid()).hasToString("::ffff:" + address);
            assertThatThrownBy(() -> Device.open("udp:" + address + ":4791"))
                    .isInstanceOf(RdmaException.class)
                    .hasMessageContaining("4791 is in use");
        }
        ProcessResources.awaitReturnTo(before);
    }

    @ParameterizedTest
    @CsvSource({
        "udp:, udp:ADDRESS[:PORT]",
        "udp:127.0.0.1:80, from 1024",
        "udp:0.0.0.0, no interface",
        "udp:[2001:db8::1], no interface"
    })
    void anUnusableNameIsRefusedWithAHint(String name, String hint) {
        assertThatThrownBy(() -> Device.open(name))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining(hint);
    }

    @Test
    void trafficClassAndHopLimitAreOnTheWire() {
        try (Device device = Device.open("udp")) {
            Host host = Host.on(device);
            UdQueuePair pair = host.activeUd(
                    QueuePairOptions.builder().trafficClass(0x68).hopLimit(7).build());
            pair.tryReceive(1, host.memory, 0, 100);

            pair.trySend(2, host.memory, 200, 8, pair.newDestination(pair.address()), SendFlags.UNSIGNALED);

            host.expect(1, Opcode.RECEIVE);
            byte[] ip = host.bytes(20, 20);
            assertThat(new int[] {ip[0], ip[1], ip[8]}).containsExactly(0x45, 0x68, 7);
        }
    }

    @Test
    void aPeerThatNeverRespondsGivesAnErrorThatNamesThePortAndGuessesNoCause() throws IOException {
        try (Device device = Device.open("udp:" + privateLoopbackAddress(6) + ":5000");
                var silent = new ScriptedPeer(privateLoopbackAddress(7), device)) {
            Host host = Host.on(device);
            RcQueuePair pair = host.rc(QueuePairOptions.builder().timeout(12).build());
            pair.connect(silent.address(QueuePairType.RC));

            pair.trySend(1, host.memory, 0, 8);

            assertThatThrownBy(host.expect(1, Status.RETRY_EXC_ERR)::checkSuccess)
                    .hasMessageContainingAll("verbena doctor", "UDP port 5000", "4791")
                    .hasMessageNotContainingAny("firewall", "NAT", "MTU");
        }
    }

    static final class NonLinuxProcess {
        private NonLinuxProcess() {}

        public static void main(String[] arguments) {
            System.setProperty("os.name", "Mac OS X");
            try (Device device = Device.open(Device.names().getFirst())) {
                Host host = Host.on(device);
                RcQueuePair pair = host.rc(QueuePairOptions.defaults());
                pair.connect(pair.address());
                pair.tryReceive(1, host.memory, 0, 50_000);
                pair.trySend(2, host.memory, 50_000, 50_000, SendFlags.UNSIGNALED);
                host.expect(1, Opcode.RECEIVE);
                host.warmUp(pair, host.memory.remote());
                System.out.println(device);
            }
        }
    }

    @Test
    void onAnotherSystemTheDeviceWorksWithNativeAccessDenied() throws InterruptedException {
        List<String> command = ChildProcess.javaCommand(NonLinuxProcess.class).stream()
                .map(word -> word.startsWith("--enable-native") ? "--illegal-native-access=deny" : word)
                .toList();
        try (ChildProcess child = ChildProcess.start(command)) {
            assertThat(child.awaitSuccess().output()).containsExactly("udp");
        }
    }
}
