package io.verbena.cli;

import static io.verbena.cli.NetworkScripts.PRELUDE;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.verbena.testing.SoftRoceGuest;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The {@code udp} device across real links: to the kernel's Soft-RoCE over a tap, and between two namespaces. */
@Tag("system")
@Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
class UdpNetworkTest {

    @TempDir
    Path folder;

    /** The two sides take turns by way of files in the folder that they share. */
    @Test
    void itPlaysPingPongWithTheKernelInBothDirections() throws Exception {
        List<String> output = NetworkScripts.besideGuest(folder, """
                for type in rc uc ud; do
                  ibv_${type}_pingpong -d rxe0 -g 1 -n 20 -e -c -p 7001 & await_port 7001; touch $type.guest; wait $!
                  await_file $type.host; ibv_${type}_pingpong -d rxe0 -g 1 -n 20 -e -c -p 7002 10.77.0.1
                done
                """, """
                for type in rc uc ud; do
                  await_file $type.guest; verbena pingpong -d udp:10.77.0.1 --type $type -n 20 -e -c -p 7001 10.77.0.10
                  verbena pingpong -d udp:10.77.0.1 --type $type -n 20 -e -c -p 7002 & await_port 7002; touch $type.host; wait $!
                done
                """);

        assertThat(output).filteredOn(line -> line.startsWith("20 iters in")).hasSize(12);
        assertThat(output).noneMatch(line -> line.startsWith("invalid data"));
    }

    /** It is long because it starts four JVMs in the guest. */
    @Test
    @Tag("long")
    void everyVerbFacesTheKernelInBothDirectionsWithAndWithoutLoss() throws Exception {
        Files.writeString(
                folder.resolve("tests"),
                "send-lat write-lat read-lat atomic-lat -s 100000 --seconds 0.05 --warm-up 0.5 --verify --json");
        List<String> output = NetworkScripts.besideGuest(folder, """
                for loss in 0 3; do
                  verbena perf -d rxe0 --listen 7003 & await_port 7003; touch $loss.guest; wait $!
                  await_file $loss.host; verbena perf -d rxe0 $(cat tests) --connect 10.77.0.1:7004
                done
                """, """
                for loss in 0 3; do
                  [ $loss = 0 ] || lose $loss 'in out'
                  await_file $loss.guest; verbena perf -d udp $(cat tests) --connect 10.77.0.10:7003
                  verbena perf -d udp --listen 7004 & await_port 7004; touch $loss.host; wait $!
                done
                """);

        assertThat(output)
                .filteredOn(line -> line.contains("\"device\":\"udp\""))
                .hasSize(8);
        assertThat(output)
                .filteredOn(line -> line.contains("\"device\":\"rxe0\""))
                .hasSize(8);
        assertThat(output)
                .filteredOn(line -> line.matches(".*counter packets [1-9].*"))
                .hasSize(2);
    }

    /** Without segmentation offload on the link, the filter drops single packets, as a network would. */
    @ParameterizedTest
    @ValueSource(ints = {1, 10})
    void everyByteIsRightBetweenTwoNamespacesThatDropPackets(int percent) throws Exception {
        Files.writeString(folder.resolve("far.sh"), PRELUDE + """
                touch far.started; await_file linked
                ip link set lo up; ip address add 10.9.0.2/24 dev far; ip link set far mtu 1500 gso_max_segs 1 up
                lose $1 in
                verbena perf --listen 10.9.0.2:7000 & await_port 7000; touch listening; wait $!
                nft list ruleset
                """);

        List<String> output = inNamespace("""
                unshare --net bash far.sh %d & far=$!
                await_file far.started
                ip link add near type veth peer name far netns $far
                ip address add 10.9.0.1/24 dev near; ip link set near mtu 1500 gso_max_segs 1 up; touch linked
                lose %d in
                await_file listening
                verbena perf send-lat send-bw write-bw read-bw atomic-rate get-bw -d udp -s 300000 --seconds 0.3 --warm-up 0 --verify --json --connect 10.9.0.2:7000
                wait $far
                nft list ruleset
                """.formatted(percent, percent));

        assertThat(output)
                .filteredOn(line -> line.contains("\"device\":\"udp\""))
                .hasSize(6);
        assertThat(output)
                .filteredOn(line -> line.matches(".*counter packets [1-9].*"))
                .hasSize(2);
    }

    /** Options, the packets to lose, and the path as the connecting end and the listener tell it. */
    static Stream<Arguments> pipes() {
        String why = " (shm: the peer is on another host, or in another network namespace)";

        String tcp = "tcp" + why;
        return Stream.of(
                arguments("--via messaging", "meta l4proto tcp", tcp, tcp),
                arguments("--via multirail", "meta l4proto tcp", tcp, "tcp"),
                arguments("--via messaging -d udp", "udp dport 4791", "udp", "udp"),
                arguments("--via multirail -d udp", "udp dport 4791", "udp", "udp"),
                arguments("--via stream", "meta l4proto tcp", tcp, tcp),
                arguments("--via stream -d udp", "udp dport 4791", "udp", "udp"));
    }

    @ParameterizedTest
    @MethodSource("pipes")
    void aPipeBetweenTwoNamespacesFindsItsOwnWayAndLosesNoByte(
            String options, String lostPackets, String nearPath, String farPath) throws Exception {
        Files.writeString(folder.resolve("far.sh"), PRELUDE + """
                touch far.started; await_file linked
                ip link set lo up; ip address add 10.9.0.2/24 dev far; ip link set far mtu 1500 gso_max_segs 1 up
                lose 5 in '%s'
                verbena pipe %s --listen 7000 > out 2> far.log & await_port 7000; touch listening; wait $!
                nft list ruleset
                """.formatted(lostPackets, options));

        List<String> output = inNamespace("""
                unshare --net bash far.sh & far=$!
                await_file far.started
                ip link add near type veth peer name far netns $far
                ip address add 10.9.0.1/24 dev near; ip link set near mtu 1500 gso_max_segs 1 up; touch linked
                lose 5 in '%s'
                head -c 20000001 /dev/urandom > in
                await_file listening
                verbena pipe %s 10.9.0.2:7000 < in 2> near.log
                wait $far
                nft list ruleset
                cat near.log far.log
                """.formatted(lostPackets, options));

        assertThat(Files.mismatch(folder.resolve("in"), folder.resolve("out"))).isEqualTo(-1);
        assertThat(output)
                .filteredOn(line -> line.startsWith("path: "))
                .containsExactly("path: " + nearPath, "path: " + farPath);
        assertThat(output)
                .filteredOn(line -> line.matches(".*counter packets [1-9].*"))
                .hasSize(2);
    }

    /** The input is held open until the cut link has been seen to carry data again. */
    @Test
    void aMultirailPipeOutlivesALinkAndTakesItBack() throws Exception {
        Files.writeString(folder.resolve("far.sh"), PRELUDE + """
        touch far.started; await_file linked; ip link set lo up
        for n in 1 2; do ip address add 10.9.$n.2/24 dev far$n; ip link set far$n up; done
        verbena pipe --via multirail -d udp:10.9.1.2,udp:10.9.2.2 --listen 7000 > out &
        await_port 7000; touch listening; wait $!
        """);

        List<String> output = inNamespace("""
        unshare --net bash far.sh & far=$!
        await_file far.started
        for n in 1 2; do
          ip link add near$n type veth peer name far$n netns $far
          ip address add 10.9.$n.1/24 dev near$n; ip link set near$n up
        done
        touch linked; await_file listening
        sent() { awk -v link=near$1: '$1 == link { print $10 }' /proc/net/dev; }
        feed() { head -c 4000001 /dev/urandom | tee -a in; }
        feed_until_used() {
          goal=$(($(sent $1) + 8000000))
          for _ in $(seq 100); do feed; [ $(sent $1) -gt $goal ] && echo "used $1" >&3 && return; sleep 0.05; done; false
        }
        exec 3>&1
        {
          feed_until_used 1; feed_until_used 2
          feed & sleep 0.002; ip link set near1 down; wait $!
          feed_until_used 2; feed_until_used 2
          ip link set near1 up; feed_until_used 1
        } | verbena pipe --via multirail -d udp:10.9.1.1,udp:10.9.2.1 10.9.1.2:7000
        wait $far
        """);

        assertThat(output).containsExactly("used 1", "used 2", "used 2", "used 2", "used 1");
        assertThat(Files.mismatch(folder.resolve("in"), folder.resolve("out"))).isEqualTo(-1);
    }

    private List<String> inNamespace(String script) throws InterruptedException {
        return NetworkScripts.run(folder, script);
    }
}
