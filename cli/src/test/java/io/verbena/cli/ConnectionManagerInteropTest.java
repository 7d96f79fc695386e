package io.verbena.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The connection manager against rdma-core's programs on the kernel's: from a NIC in the guest, and from {@code udp} across the tap. */
@Tag("system")
@Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
class ConnectionManagerInteropTest {
    /** The guest runs each command that appears in the shared folder, and puts its output and then its status beside it. */
    private static final String GUEST = """
            for ((n = 1; ; n++)); do
              await_file $n.sh
              [ -s $n.sh ] || exit 0
              (status=0; bash $n.sh > $n.out 2>&1 || status=$?; echo $status > $n.tmp; mv $n.tmp $n.status) &
            done
            """;

    private static final String TOOLS = """
            n=0
            start() { n=$((n + 1)); echo "$*" > next; mv next $n.sh; }
            finish() { await_file $1.status; echo "$2 exits with $(< $1.status)"; sed "s/^/$2: /" $1.out; }
            await_listener() { start "for _ in \\$(seq 600); do rdma resource show cm_id | grep -q 'LISTEN.*:$1 ' && exit; sleep 0.1; done; false"; await_file $n.status; }
            await_lines() { for _ in $(seq 3000); do (($(grep -c "$1" $2) >= $3)) && return; sleep 0.05; done; timed_out "line $3 with '$1' in $2"; }
            step() { steps=$((steps + 1)); echo "$*" > next; mv next $steps.step; }
            await_step() { await_lines '^status' $end.log $steps; }
            serve() { step "$@"; listens=$((listens + 1)); await_lines '^listening' $end.log $listens; }
            begin() { end=$1; steps=0; listens=0; touch $end.log; trap 'cat $end.log' EXIT; }

            # Takes Verbena's device and address. The kernel's programs are on rxe1.
            against_all() {
              local server
              start "rping -s -vV -S 3000 -a 10.77.0.11 -p $((++port))"; server=$n; await_listener $port
              step rping -c -vV -C 3 -S 3000 -d $1 -a 10.77.0.11 -p $port; await_step; finish $server 'rping -s'
              serve rping -s -v -S 3000 -d $1 -a $2 -p $((++port))
              start "rping -c -vV -C 3 -S 3000 -I 10.77.0.11 -a $2 -p $port"; finish $n 'rping -c'; await_step

              start "ucmatose -b 10.77.0.11 -p $((++port))"; server=$n; await_listener $port
              step ucmatose-client $1 10.77.0.11 $port; await_step; finish $server 'ucmatose -b'
              serve ucmatose-server $1 $2 $((++port))
              start "ucmatose -b 10.77.0.11 -s $2 -p $port"; finish $n 'ucmatose -s'; await_step

              start "rdma_server -s 10.77.0.11 -p $((++port))"; server=$n; await_listener $port
              step rdma_client $1 10.77.0.11 $port; await_step; finish $server rdma_server
              serve rdma_server $1 $2 $((++port))
              start "rdma_client -s $2 -p $port"; finish $n rdma_client; await_step
            }

            with_faults() {
              step call $1 10.77.0.11 $((++port)); await_step
              serve reject $1 $2 $((++port))
              start "rping -c -C 1 -I 10.77.0.11 -a $2 -p $port"; finish $n 'rejected rping'; await_step
              step call-briefly $1 10.77.0.99 $port; await_step

              start "rping -s -v -a 10.77.0.11 -p $((++port)) > pings & echo \\$! > server; wait"; await_listener $port
              step rping -c -d $1 -a 10.77.0.11 -p $port
              start 'until [ -s pings ]; do sleep 0.1; done; kill -9 $(< server); rm pings'; await_step
            }
            port=7000
            """;

    @TempDir
    Path folder;

    /** The guest shows the host what it has written to a file only when it closes that file. */
    private static String peer(String end) {
        return """
                for ((k = 1; ; k++)); do until [ -e $k.step ]; do sleep 0.05; done; cat $k.step; done |
                  %s 2>&1 | while read -r line; do echo "$line" >> %s.log; done""".formatted(ChildProcess.quote(ChildProcess.javaCommand(RdmacmPeer.class)), end);
    }

    private List<String> run(String script) throws IOException, InterruptedException {
        return NetworkScripts.besideGuest(folder, GUEST, TOOLS + script + "\ntouch $((n + 1)).sh\n");
    }

    private static void assertAllWorked(List<String> output, int rounds) {
        for (String program :
                List.of("rping -s", "rping -c", "ucmatose -b", "ucmatose -s", "rdma_server", "rdma_client"))
            assertThat(Collections.frequency(output, program + " exits with 0"))
                    .as("%s in%n%s", program, String.join("\n", output))
                    .isEqualTo(rounds);
        assertThat(Collections.frequency(output, "status 0")).isGreaterThanOrEqualTo(6 * rounds);
        for (String prefix :
                List.of("ping data", "server ping data", "rping -s: server ping data", "rping -c: ping data"))
            assertThat(output)
                    .filteredOn(line -> line.startsWith(prefix + ": rdma-ping-2: CDEFG"))
                    .as(prefix)
                    .hasSize(rounds);
    }

    private static void assertFaultsNamed(List<String> output) {
        assertThat(String.join("\n", output))
                .contains("UNAVAILABLE: Nobody listens at 10.77.0.11:")
                .contains("rejected rping: cma event RDMA_CM_EVENT_REJECTED, error 28")
                .containsPattern(
                        "(TIMED_OUT|UNAVAILABLE): .*10.77.0.99:\\d+.*(did not answer within 2 s|does not answer ARP)")
                .containsPattern("verbena rping: The peer.*(disconnected|dead)");
    }

    @Test
    void udpFacesEachProgramInBothRolesAlsoWithLoss() throws Exception {
        List<String> output = run("""
                begin udp; %s &
                against_all udp:10.77.0.1 10.77.0.1
                with_faults udp:10.77.0.1 10.77.0.1
                lose 10 'in out'
                against_all udp:10.77.0.1 10.77.0.1
                """.formatted(peer("udp")));

        assertAllWorked(output, 2);
        assertFaultsNamed(output);
        assertThat(output).anyMatch(line -> line.matches(".*counter packets [1-9].*"));
    }

    @Test
    void aNicFacesEachProgramInBothRoles() throws Exception {
        Files.writeString(folder.resolve("peer.sh"), peer("nic"));

        List<String> output = run("""
                begin nic; start 'bash peer.sh'
                against_all rxe0 10.77.0.10
                with_faults rxe0 10.77.0.10
                """);

        assertAllWorked(output, 1);
        assertFaultsNamed(output);
    }

    /** Both ends are the kernel's here, which takes seconds to repeat a message. */
    @Test
    @Tag("long")
    void aNicFacesEachProgramInBothRolesWithLoss() throws Exception {
        Files.writeString(folder.resolve("peer.sh"), peer("nic"));

        List<String> output = run("""
                start 'for link in eth0 eth1; do tc qdisc add dev $link root netem loss 10%; done'; finish $n netem
                begin nic; start 'bash peer.sh'
                against_all rxe0 10.77.0.10
                start 'tc -s qdisc show dev eth0; tc -s qdisc show dev eth1'; finish $n losses
                """);

        assertAllWorked(output, 1);
        assertThat(output)
                .filteredOn(line -> line.matches("losses: .*dropped [1-9].*"))
                .hasSize(2);
    }
}
