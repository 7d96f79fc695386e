package io.verbena.provider.ibverbs;

import static java.util.concurrent.TimeUnit.MINUTES;

import io.verbena.suite.Suite;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import io.verbena.testing.VendorShim;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.EnumSource.Mode;

/** The transports under each vendor's shim, at more length than {@link SoftRoceTest} has time for. */
@Tag("long")
@Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
class VendorMatrixTest {
    /** Root may lock any amount, so the capability has to go too. */
    private static final List<String> WITHIN_EIGHT_MEBIBYTES =
            List.of("prlimit", "--memlock=" + (8 << 20), "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock");

    private static void run(VendorShim vendor, Suite suite, List<String> prefix)
            throws IOException, InterruptedException {

        try (ChildProcess guest = SoftRoceGuest.start(ChildProcess.under(prefix, suite.command()))) {
            var _ = guest.awaitExit(SoftRoceGuest.TIMEOUT);
            Files.write(Path.of("target", vendor + "-" + suite + ".log"), guest.output());
            suite.assertPassedIn(guest);
        }
    }

    @Test
    void theOtherVendorsDifferencesAreHandled() throws IOException, InterruptedException {
        List<Suite> suites = Stream.of(VendorShim.values())
                .filter(vendor -> !SoftRoceTest.VENDORS.contains(vendor))
                .map(SoftRoceTest::suiteOf)
                .toList();
        try (ChildProcess guest = SoftRoceGuest.start(Suite.command(suites))) {
            var _ = guest.awaitExit(SoftRoceGuest.TIMEOUT);
            suites.forEach(suite -> suite.assertPassedIn(guest));
        }
    }

    @ParameterizedTest
    @EnumSource(
            mode = Mode.EXCLUDE,
            names = {"EFA", "IWARP"})
    void theContractsHold(VendorShim vendor) throws IOException, InterruptedException {
        // These classes use atomics, which Intel's and Azure's devices lack. VendorTransportChecks has their remote
        // memory.
        String except = vendor == VendorShim.INTEL || vendor == VendorShim.MANA
                ? "(?!memory\\.(Operations|Outcome|Recovery|RemoteMemory))"
                : "";
        String classes = except + "\\w+\\.\\w+ContractTest";
        run(vendor, Suite.matching("contracts", classes, "verbena.providers=RXE", vendor.property()), List.of());
    }

    @ParameterizedTest
    @EnumSource(names = {"CONNECTX", "MANA"})
    void eachTransportWorksWithinEightMebibytesOfLockedMemory(VendorShim vendor)
            throws IOException, InterruptedException {
        run(
                vendor,
                Suite.of(
                        "limited",
                        List.of("faults.VendorTransportChecks"),
                        vendor.property(),
                        "verbena.lockedBytes=" + (8 << 20)),
                WITHIN_EIGHT_MEBIBYTES);
    }
}
