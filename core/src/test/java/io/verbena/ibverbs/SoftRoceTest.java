package io.verbena.ibverbs;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.Child;
import io.verbena.testing.Rig;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The provider against the kernel's own RDMA devices. */
@Tag("system")
@Timeout(1500)
class SoftRoceTest {
    @Test
    void theConformanceSuitePasses() throws InterruptedException {
        assertThat(passedInGuest("verbena.providers=RXE", "verbena.seeds=1", "io.verbena.conformance"))
                .isGreaterThan(130);
    }

    @Test
    void extendedCompletionQueuesPassToo() throws InterruptedException {
        assertThat(passedInGuest(
                        "verbena.providers=RXE",
                        "verbena.ibverbs.extended=true",
                        "io.verbena.conformance.CompletionQueueTest",
                        "io.verbena.conformance.UnreliableTest",
                        "io.verbena.conformance.OneSidedTest"))
                .isGreaterThan(40);
    }

    @Test
    void theContractOfMessagingHolds() throws InterruptedException {
        assertThat(passedInGuest(
                        "verbena.providers=RXE",
                        "io.verbena.messaging.ConnectionContractTest",
                        "io.verbena.messaging.DeliveryContractTest",
                        "io.verbena.messaging.BlockingContractTest",
                        "io.verbena.messaging.AutoOnNicsChecks"))
                .isGreaterThan(35);
    }

    @Test
    void theContractOfRemoteMemoryHolds() throws InterruptedException {
        assertThat(passedInGuest(
                        "verbena.providers=RXE",
                        "io.verbena.memory.OperationsContractTest",
                        "io.verbena.memory.RecoveryContractTest"))
                .isGreaterThan(15);
    }

    @Test
    void theContractOfMultirailHolds() throws InterruptedException {
        assertThat(passedInGuest(
                        "verbena.providers=RXE",
                        "io.verbena.multirail.ChannelContractTest",
                        "io.verbena.multirail.BlockingChannelContractTest",
                        "io.verbena.multirail.AutoOnNicsChecks"))
                .isGreaterThan(10);
    }

    @Test
    void theContractOfStreamsHolds() throws InterruptedException {
        assertThat(passedInGuest(
                        "verbena.providers=RXE",
                        "io.verbena.stream.StreamContractTest",
                        "io.verbena.stream.BlockingStreamContractTest"))
                .isGreaterThan(20);
    }

    @Test
    void whatOnlyANicDoesWorks() throws InterruptedException {
        assertThat(passedInGuest(NicChecks.class.getName())).isEqualTo(7);
    }

    private static int passedInGuest(String... arguments) throws InterruptedException {
        try (Child guest = Rig.start(Child.javaCommand(InGuest.class, arguments))) {
            assertThat(guest.awaitExit(Rig.PATIENCE)).as("%s", guest).isZero();
            int passed = Integer.parseInt(guest.awaitOutput("passed "));
            System.out.println(passed + " tests passed in the guest");
            return passed;
        }
    }
}
