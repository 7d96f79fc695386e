package io.verbena.provider.ibverbs;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.suite.Suite;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import io.verbena.testing.VendorShim;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Tests the provider on the kernel's RDMA devices. All suites share one guest and one JVM, which start slowly. */
@Tag("system")
class SoftRoceTest {
    private static final String ON_SOFT_ROCE = "verbena.providers=RXE";

    /** {@link VendorMatrixTest} checks the other vendors, for which this test has no time. */
    static final List<VendorShim> VENDORS =
            List.of(VendorShim.CONNECTX, VendorShim.MANA, VendorShim.EFA, VendorShim.IWARP);

    static final List<Suite> SUITES = Stream.concat(
                    VENDORS.stream().map(SoftRoceTest::suiteOf),
                    Stream.of(
                            Suite.matching("conformance", "conformance\\.\\w+Test", ON_SOFT_ROCE, "verbena.seeds=1"),
                            Suite.of(
                                    "extended completion queues",
                                    List.of(
                                            "conformance.CompletionQueueTest",
                                            "conformance.UnreliableTest",
                                            "conformance.OneSidedTest"),
                                    ON_SOFT_ROCE,
                                    "verbena.ibverbs.extended=true"),
                            Suite.matching("contracts", "\\w+\\.\\w+ContractTest", ON_SOFT_ROCE),
                            Suite.matching("auto", "\\w+\\.AutoOnNicsChecks"),
                            // These checks come last, because they change the guest's interfaces and limits.
                            Suite.of("what only a NIC does", List.of("provider.ibverbs.NicChecks"))))
            .toList();

    private static ChildProcess guest;
    private static int exitStatus;

    static Suite suiteOf(VendorShim vendor) {
        List<String> classes = vendor == VendorShim.EFA
                ? List.of("provider.ibverbs.UnusableNicChecks")
                : vendor == VendorShim.IWARP
                        ? List.of("faults.IwarpChecks")
                        : List.of("provider.ibverbs.VendorVerbsChecks", "faults.VendorTransportChecks");
        return Suite.of("as " + vendor, classes, vendor.property());
    }

    @BeforeAll
    @Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
    static void runAllSuitesInTheGuest() throws IOException, InterruptedException {
        guest = SoftRoceGuest.start(Suite.command(SUITES));
        exitStatus = guest.awaitExit(SoftRoceGuest.TIMEOUT);
        Files.write(Path.of("target", "soft-roce.log"), guest.output());
    }

    @AfterAll
    static void stopTheGuest() {
        guest.close();
    }

    @ParameterizedTest
    @FieldSource("SUITES")
    void everyTestOfTheSuiteHasRunAndPassed(Suite suite) {
        suite.assertPassedIn(guest);
    }

    @Test
    void theJvmAndTheGuestExitCleanly() {
        assertThat(exitStatus).as("%s", guest).isZero();
    }
}
