package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.util.ThreadPinning;
import io.verbena.testing.ChildProcess;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs all four transports in the kinds of environment where people deploy. */
@Tag("system")
class DeploymentTest {
    private static final String PERF =
            "perf msg-lat get-lat multirail-lat stream-lat -s 20k --verify --seconds 0.002 --warm-up 0 --json -d ";

    /** It may read the checkout, wherever that lies, and nothing more than any user. */
    private static final String AS_NOBODY =
            "setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search";

    enum Place {
        UNPRIVILEGED_USER("exec " + AS_NOBODY + " \"$@\""),
        TIGHT_CONTAINER("""
exec unshare --mount --net --ipc --pid --fork --kill-child --mount-proc sh -ec '
ip link set lo up
mount -t tmpfs -o ro none /dev/shm
mount -t tmpfs -o ro none /sys
export VERBENA_POOL_BYTES=64MiB JAVA_TOOL_OPTIONS=-XX:MaxRAM=256m
exec setpriv --bounding-set -all --no-new-privs "$@"' - "$@"
"""),
        LOW_LIMITS("ulimit -n 256 -l 0 -c 0; exec \"$@\""),
        ONE_PROCESSOR("exec taskset -c " + ThreadPinning.allowed().getFirst() + " \"$@\""),
        READ_ONLY_FILE_SYSTEM("""
exec unshare --mount sh -ec '
for point in $(findmnt -rno TARGET); do mount -o remount,bind,ro "$point" 2>/dev/null || true; done
for folder in . /tmp /dev/shm; do test ! -w $folder; done
exec "$@"' - "$@"
""");

        private final String script;

        Place(String script) {
            this.script = script;
        }
    }

    private static ChildProcess start(String script, String device) {
        return ChildProcess.start(ChildProcess.under(List.of("bash", "-ec", script, "-"), Cli.command(PERF + device)));
    }

    @ParameterizedTest
    @EnumSource
    void everyTransportWorksOnBothSoftwareDevices(Place place) throws InterruptedException {
        for (String device : List.of("shm", "udp")) {
            try (ChildProcess perf = start(place.script, device)) {
                assertThat(perf.awaitSuccess().output())
                        .hasSize(4)
                        .allMatch(line -> line.contains("\"device\":\"" + device));
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"ulimit -f 1024, ulimit -f", "export VERBENA_POOL_BYTES=1MiB, VERBENA_POOL_BYTES"})
    void aLimitThatIsTooLowIsNamed(String limit, String remedy) throws InterruptedException {
        try (ChildProcess perf = start(limit + "; exec \"$@\"", "shm")) {
            Cli.assertFails(perf, 1, remedy);
        }
    }
}
