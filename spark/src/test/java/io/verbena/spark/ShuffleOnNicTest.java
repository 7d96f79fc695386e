package io.verbena.spark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import io.verbena.testing.VendorShim;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("long")
class ShuffleOnNicTest {
    /** Runs in the rig's guest. TCP is allowed, so that a fallback is caught. */
    static final class Executors extends TwoExecutorFixture {
        public static void main(String[] arguments) throws Exception {
            var executors = new Executors();
            executors.folder = Files.createTempDirectory("shuffle");
            executors.startSpark();
            try {
                executors.fetch();
            } finally {
                executors.closeAll();
            }
            System.exit(0);
        }

        private void fetch() throws Exception {
            openBoth(on("rxe0,tcp"), on("rxe1,tcp"));

            fetchIntact(outputs.write(0, 0, 1, 8192, CHUNK + 3, 100_000)).close();

            assertThat(count("blocks.diverted")).isZero();
            assertThat(log.toString(UTF_8)).contains("Executor owner, path: rxe1");
        }
    }

    @Test
    @Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
    void blocksArriveOverANicThatHasRcAlone() throws InterruptedException {
        List<String> command = new ArrayList<>(ChildProcess.javaCommand(Executors.class));
        command.add(1, "-D" + VendorShim.MANA.property());

        try (ChildProcess guest = SoftRoceGuest.start(command)) {
            assertThat(guest.awaitExit(SoftRoceGuest.TIMEOUT)).as("%s", guest).isZero();
        }
    }
}
