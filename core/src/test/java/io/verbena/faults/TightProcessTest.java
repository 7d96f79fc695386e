package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Processors;
import io.verbena.ibverbs.InGuest;
import io.verbena.testing.Child;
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
    private static int passed(List<String> command) throws InterruptedException {
        try (Child child = Child.start(command)) {
            assertThat(child.awaitExit(Duration.ofMinutes(9))).as("%s", child).isZero();
            return Integer.parseInt(child.awaitOutput("passed "));
        }
    }

    @Test
    void theBlockingContractsHoldOnOneProcessor() throws InterruptedException {
        List<String> suites = Child.javaCommand(
                InGuest.class,
                "verbena.providers=SHM",
                "junit.jupiter.execution.timeout.default=120s",
                "io.verbena.messaging.BlockingContractTest",
                "io.verbena.multirail.BlockingChannelContractTest",
                "io.verbena.stream.BlockingStreamContractTest");

        assertThat(passed(Child.under(
                        List.of("taskset", "-c", "" + Processors.allowed().getFirst()), suites)))
                .isGreaterThan(40);
    }

    @Test
    void whatExceedsALimitIsRefusedUnderASmallHeap() throws InterruptedException {
        List<String> suites = new ArrayList<>(Child.javaCommand(
                InGuest.class,
                "verbena.providers=SHM",
                "junit.jupiter.execution.timeout.default=120s",
                "io.verbena.faults.ListenerFaultTest",
                "io.verbena.control.CoordinatorTest",
                "io.verbena.messaging.HostileFrameTest",
                "io.verbena.multirail.ForgeryTest",
                "io.verbena.stream.BrpcTest",
                "io.verbena.shm.HostilePeerTest"));
        suites.addAll(1, List.of("-Xmx64m", "-XX:MaxDirectMemorySize=1g", "-XX:+ExitOnOutOfMemoryError"));

        assertThat(passed(suites)).isGreaterThan(100);
    }
}
