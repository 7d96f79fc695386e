package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.Lane;
import io.verbena.memory.MemoryNode;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two processes in a network namespace of their own, whose packet filter passes TCP and drops RoCE packets. */
@Tag("system")
class BlockedPathTest {
    private static final String SCRIPT = """
            ip link set lo up
            nft "add table ip path; add chain ip path in { type filter hook input priority 0; };
                 add rule ip path in meta l4proto udp $1 counter drop"
            shift
            "$@" 0 & "$@" 1 &
            read -r _
            nft list chain ip path in
            nft delete table ip path
            wait
            """;

    static final class Node {
        private Node() {}

        public static void main(String[] arguments) throws InterruptedException {
            int id = Integer.parseInt(arguments[0]);
            Context context = Context.open(Testbed.options()
                    .device("udp:127.0.0." + (id + 1))
                    .connectTimeout(Testbed.PATIENCE)
                    .build());
            if (id == 0) Coordinator.listen(context, 7000);
            ControlPlane plane = Coordinator.at(context, "127.0.0.1", 7000);
            Lane lane = MemoryNode.join(context, Deployment.builder("blocked").build(), id, plane)
                    .openLane(0);
            System.out.println("blocked: " + failureOf(lane));
            lane.awaitConnected(Testbed.PATIENCE);
            System.out.println("connected");
            Thread.sleep(Testbed.PATIENCE);
        }

        /** The other process may be slow to open its lane, and until then a timeout has another cause. */
        private static String failureOf(Lane lane) throws InterruptedException {
            String failure = "";
            for (int waits = 0; waits < 20 && !failure.contains("probe"); waits++) {
                try {
                    lane.awaitConnected(Testbed.SHORT_TIMEOUT);
                    return "the lane connected";
                } catch (RdmaException timeout) {
                    failure = timeout.getMessage();
                }
            }
            return failure;
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "ip length > 300"})
    void aLaneOfRemoteMemoryConnectsOnlyOnceTheFilterIsGone(String dropped) throws IOException, InterruptedException {
        List<String> namespace = List.of("unshare", "--net", "sh", "-ec", SCRIPT, "-", dropped);
        try (ChildProcess child =
                ChildProcess.start(ChildProcess.under(namespace, ChildProcess.javaCommand(Node.class)))) {
            for (int node = 0; node < 2; node++)
                assertThat(child.awaitOutput("blocked: ")).contains("probe", "verbena doctor");

            child.println("heal");
            for (int node = 0; node < 2; node++) child.awaitOutput("connected");
            assertThat(child.output())
                    .as("the packets that were dropped")
                    .anyMatch(line -> line.matches(".*counter packets [1-9].*"));
        }
    }
}
