package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import io.verbena.testing.SourceTree;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Runs shell scripts as root of a network namespace of their own. */
final class NetworkScripts {
    static final String PRELUDE = """
            set -e
            VERBENA=(%s)
            verbena() { "${VERBENA[@]}" "$@"; }
            timed_out() { echo "Timed out waiting for $*." >&2; false; }
            await_port() { for _ in $(seq 1500); do ss -ltn | grep -q ":$1 " && return; sleep 0.2; done; timed_out "port $1"; }
            await_file() { for _ in $(seq 1500); do [ -e "$1" ] && return; sleep 0.2; done; timed_out "the file $1"; }
            lose() {
              nft add table inet lossy
              nft add chain inet lossy in '{ type filter hook input priority 0; }'
              nft add chain inet lossy out '{ type filter hook output priority 0; }'
              for chain in $2; do nft add rule inet lossy $chain ${3:-udp dport 4791} numgen random mod 100 '<' $1 counter drop; done
            }
            """.formatted(ChildProcess.quote(ChildProcess.javaCommand(Verbena.class)));

    private NetworkScripts() {}

    /** Returns the output of a script that has succeeded. Everything that it has started ends with it. */
    static List<String> run(Path folder, String script) throws InterruptedException {
        var command = new ProcessBuilder(
                "unshare",
                "--net",
                "--pid",
                "--fork",
                "--kill-child",
                "--mount-proc",
                "bash",
                "-c",
                PRELUDE + "ip link set lo up\n" + script);
        try (ChildProcess child = ChildProcess.start(command.directory(folder.toFile()))) {
            assertThat(child.awaitExit(SoftRoceGuest.TIMEOUT)).as("%s", child).isZero();
            return child.output();
        }
    }

    /** Runs one script in the guest and one on the host, with a tap between them, and then lists the packet filter. */
    static List<String> besideGuest(Path folder, String inGuest, String onHost)
            throws IOException, InterruptedException {
        Files.writeString(folder.resolve("guest.sh"), PRELUDE + inGuest);
        // The guest gets an empty /tmp, so it must be shown a checkout that lies there.
        List<String> rig = ChildProcess.under(SoftRoceGuest.launcher(), List.of("--share", SourceTree.ROOT.toString()));
        return run(folder, """
                %s --tap rxetap -- bash guest.sh & guest=$!
                export VERBENA_CONNECT_TIMEOUT=120s # An emulated JVM is silent for long while it loads classes.
                %s
                wait $guest
                nft list ruleset
                """.formatted(ChildProcess.quote(rig), onHost));
    }
}
