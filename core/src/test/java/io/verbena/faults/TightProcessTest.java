package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.util.ThreadPinning;
import io.verbena.suite.Suite;
import io.verbena.testing.ChildProcess;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Other suites once more, in a process that is short of something. */
@Tag("system")
@Timeout(600)
class TightProcessTest {
    private static final String[] PROPERTIES = {"verbena.providers=SHM", "junit.jupiter.execution.timeout.default=120s"
    };

    private static void assertPasses(Suite suite, List<String> command) throws InterruptedException {
        try (ChildProcess child = ChildProcess.start(command)) {
            assertThat(child.awaitExit(Duration.ofMinutes(9))).as("%s", child).isZero();
            suite.assertPassedIn(child);
        }
    }

    @Test
    void theBlockingContractsHoldOnOneProcessor() throws InterruptedException {
        Suite suite = Suite.matching("one processor", "\\w+\\.Blocking\\w*ContractTest", PROPERTIES);
        List<String> pinned =
                List.of("taskset", "-c", "" + ThreadPinning.allowed().getFirst());

        assertPasses(suite, ChildProcess.under(pinned, suite.command()));
    }

    @Test
    void whatExceedsALimitIsRefusedUnderASmallHeap() throws InterruptedException {
        Suite suite = Suite.of(
                "small heap",
                List.of(
                        "faults.ListenerFaultTest",
                        "control.CoordinatorTest",
                        "messaging.HostileFrameTest",
                        "multirail.ForgeryTest",
                        "stream.BrpcTest",
                        "provider.shm.HostilePeerTest"),
                PROPERTIES);
        List<String> command = new ArrayList<>(suite.command());
        command.addAll(1, List.of("-Xmx64m", "-XX:MaxDirectMemorySize=1g", "-XX:+ExitOnOutOfMemoryError"));

        assertPasses(suite, command);
    }
}
