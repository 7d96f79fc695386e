package io.verbena.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Hosts in network namespaces, with what lies between real ones: NAT, firewalls, narrow routers and several networks. */
@Tag("system")
@Timeout(value = 5, unit = MINUTES)
class BetweenHostsTest {
    private static final String HOSTS = """
            mount -t tmpfs none /run
            for host in a router b; do
              ip netns add $host; ip -n $host link set lo up
              ip netns exec $host sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.default.addr_gen_mode=1
            done
            on() { ip netns exec "$@"; }
            # The arguments are the link's name, and each end's host, address and MTU.
            link() {
              ip -n $2 link add name $1 type veth peer name $1 netns $5
              ip -n $2 address add $3 dev $1; ip -n $2 link set dev $1 mtu $4 up
              ip -n $5 address add $6 dev $1; ip -n $5 link set dev $1 mtu $7 up
              # The kernel reports a new link as running up to a second late.
              for host in $2 $5; do
                for _ in $(seq 200); do ip -n $host link show dev $1 | grep -q 'state UP' && break; sleep 0.05; done
              done
            }
            routed() {
              link left a 10.9.0.1/24 $1 router 10.9.0.254/24 $2; link right router 10.7.0.254/24 $2 b 10.7.0.2/24 $1
              ip -n a route add default via 10.9.0.254; ip -n b route add default via 10.7.0.254
              on router sysctl -qw net.ipv4.ip_forward=1
            }
            drop() { on $1 nft "add table inet f; add chain inet f $2 { type filter hook $2 priority 0; }; add rule inet f $2 $3 counter drop"; }
            listen() {
              rm -f far.log; on b "${VERBENA[@]}" "$@" --listen ${BOUND:-7000} > out 2> far.log & far=$!
              for _ in $(seq 1500); do grep -qs 'listening on' far.log && return; sleep 0.05; done; false
            }
            head -c 8000001 /dev/urandom > in
            pipe() {
              listen pipe "${@:2}"
              on a "${VERBENA[@]}" pipe "${@:2}" "$1" < in 2> near.log || { cat near.log far.log; false; }
              wait $far; cmp in out; grep '^path: ' near.log
            }
            doctor() { listen doctor; status=0; on a "${VERBENA[@]}" doctor "$1" > report || status=$?; wait $far || true; cmp report out; cat report; echo "status $status"; }
            received() { on $1 awk -v link=$2: '$1 == link { print $2 }' /proc/net/dev; }
            """;
    private static final String PUBLISHED_PORT = """
            routed 1500 1500
            on router nft 'add table ip n
              add chain ip n raw { type filter hook prerouting priority -300; }; add rule ip n raw iifname left ip daddr 10.7.0.0/24 drop
              add chain ip n pre { type nat hook prerouting priority -100; }; add rule ip n pre iifname left tcp dport 7000 dnat to 10.7.0.2'
            """;
    private static final String TWO_NETWORKS = """
            link slow a 10.9.0.1/24 1500 b 10.9.0.2/24 1500; link fast a 10.8.0.1/24 1500 b 10.8.0.2/24 1500
            export VERBENA_NETWORK=10.8.0.0/24
            """;
    private static final String BY_TCP =
            "path: tcp (shm: the peer is on another host, or in another network namespace)";

    @TempDir
    Path folder;

    private List<String> run(String script) throws InterruptedException {
        return NetworkScripts.run(folder, HOSTS + script);
    }

    private static String lineOf(List<String> report, String subject) {
        return report.stream()
                .filter(line -> line.contains("  " + subject + ": "))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void onePublishedPortIsEnoughAndTheDoctorNamesTheNat() throws InterruptedException {
        List<String> output = run(PUBLISHED_PORT + """
                for via in messaging multirail stream; do pipe 10.9.0.254:7000 --via $via; done
                doctor 10.9.0.254:7000
                """);

        assertThat(output).startsWith(BY_TCP, BY_TCP, BY_TCP).endsWith("status 1");
        assertThat(lineOf(output, "tcp")).matches("ok .*MTU 1500, .* MiB/s.*");
        assertThat(lineOf(output, "udp"))
                .startsWith("FAIL")
                .contains("NAT", "10.7.0.2")
                .doesNotContain("firewall");
    }

    @ParameterizedTest
    @CsvSource({"b, 10.7.0.2", "a, 10.9.0.1"})
    void theDoctorNamesTheHostThatUdpDoesNotReach(String host, String address) throws InterruptedException {
        List<String> output =
                run("routed 1500 1500; drop %s input 'meta l4proto udp'; doctor 10.7.0.2:7000".formatted(host));

        assertThat(lineOf(output, "udp"))
                .startsWith("FAIL")
                .contains("firewall", "UDP port 4791 of " + address)
                .doesNotContain("NAT", "MTU");
    }

    @Test
    void theFullDoctorSendsTheTransportsDataOverTheNamedNetwork() throws InterruptedException {
        List<String> output = run(TWO_NETWORKS + """
                listen doctor --full -d udp
                on a "${VERBENA[@]}" doctor --full -d udp --seconds 0.01 10.9.0.2:7000; wait $far
                [[ $(received b slow) -lt 1000000 ]]
                """);

        FullDoctorTest.assertTransportsTook("udp", output);
    }

    @Test
    void theDoctorTriesTheUdpPortThatItsAdviceHasOpened() throws InterruptedException {
        List<String> output = run("""
                routed 1500 1500; drop b input 'udp dport 4791'
                VERBENA_DEVICE=udp:10.7.0.2:5000 listen doctor
                on a "${VERBENA[@]}" doctor 10.7.0.2:7000; wait $far
                """);

        assertThat(lineOf(output, "udp")).startsWith("ok");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void udpCrossesANarrowRouter(boolean hasIcmp) throws InterruptedException {
        List<String> output = run("routed 9000 1500\n"
                + (hasIcmp ? "" : "drop router output 'ip protocol icmp'\n")
                + "for via in %s; do pipe 10.7.0.2:7000 --via $via -d udp; done\n"
                        .formatted(hasIcmp ? "messaging" : "messaging multirail stream")
                + (hasIcmp ? "" : "on b nstat -az IpReasmReqds | awk '/Reasm/ { print \"fragments\", $2 }'\n"));

        assertThat(output).contains("path: udp");
        if (!hasIcmp) assertThat(output).containsExactly("path: udp", "path: udp", "path: udp", "fragments 0");
    }

    @Test
    void whereTcpLosesLongSegmentsAutoTakesUdpAndTheDoctorNamesTheMtu() throws InterruptedException {
        List<String> output = run("""
                routed 9000 1500; drop router output 'ip protocol icmp'
                for via in messaging multirail stream; do pipe 10.7.0.2:7000 --via $via; done
                listen perf
                on a "${VERBENA[@]}" perf get-bw --seconds 0.01 --warm-up 0 --connect 10.7.0.2:7000 2>&1 | grep '^path: '
                wait $far
                doctor 10.7.0.2:7000
                """);

        assertThat(output.subList(0, 4))
                .allMatch(path -> path.startsWith("path: udp") && path.contains("long segments get lost"));
        assertThat(lineOf(output, "tcp")).startsWith("FAIL").contains("MTU");
        assertThat(lineOf(output, "udp")).contains("path MTU 1500");
    }

    @Test
    void udpCarriesOnWhenTheMtuFallsAndTheDoctorFindsIt() throws InterruptedException {
        List<String> output = run("""
                routed 9000 9000; drop router output 'ip protocol icmp'
                listen pipe --via messaging -d udp
                {
                  cat in
                  for _ in $(seq 600); do [ $(received b right) -gt 4000000 ] && break; sleep 0.05; done
                  ip -n router link set dev left mtu 1400; ip -n router link set dev right mtu 1400
                  cat in
                } | on a "${VERBENA[@]}" pipe --via messaging -d udp 10.7.0.2:7000
                wait $far; cat in in | cmp - out
                for host in a b; do ip -n $host route change default via $(ip -n $host route show default | cut -d' ' -f3) advmss 1300; done
                doctor 10.7.0.2:7000
                """);

        assertThat(lineOf(output, "udp")).startsWith("note").contains("path MTU 1400");
        assertThat(output).endsWith("status 0");
    }

    @Test
    void aQueuePairWhosePacketsNoLongerFitFailsNamingTheMtu() throws InterruptedException {
        List<String> output = run("""
                link veth a 10.9.0.1/24 9000 b 10.9.0.2/24 9000
                listen perf
                # Only this end makes requests, so it has some outstanding whenever the link changes.
                on a "${VERBENA[@]}" perf write-bw -s 4096 -d udp --seconds 60 --warm-up 0 --connect 10.9.0.2:7000 > near.log 2>&1 & near=$!
                for _ in $(seq 600); do [ $(received b veth) -gt 4000000 ] && break; sleep 0.05; done
                drop b input 'meta l4proto udp'; ip -n a link set dev veth mtu 1400
                wait $near && false; wait $far || true; cat near.log
                """);

        assertThat(output).anyMatch(line -> line.contains("longer than the path's MTU"));
    }

    @Test
    void anAddressWhoseTcpPortIsBlockedIsReachedByUdp() throws InterruptedException {
        List<String> output = run("""
                link veth a 10.9.0.1/24 1500 b 10.9.0.2/24 1500
                for host in a b; do drop $host input 'tcp flags == syn tcp dport != 7000'; done
                listen perf
                on a "${VERBENA[@]}" perf msg-lat --seconds 0.01 --warm-up 0 --connect 10.9.0.2:7000 2>&1 | grep '^path: '
                wait $far
                """);

        assertThat(output).singleElement().asString().startsWith("path: udp").contains("tcp");
    }

    @Test
    void linkLocalAddressesKeepTheirScopeBesideAnotherLinkWithTheSameOnes() throws InterruptedException {
        List<String> output = run("""
                link decoy a fe80::1/64 1500 router fe80::2/64 1500; link other b fe80::2/64 1500 router fe80::1/64 1500
                link veth a fe80::1/64 1500 b fe80::2/64 1500
                for via in messaging multirail stream; do pipe '[fe80::2%veth]:7000' --via $via -d udp; done
                pipe '[fe80::2%veth]:7000' --via messaging
                listen perf
                on a "${VERBENA[@]}" perf get-lat --seconds 0.01 --warm-up 0 --connect '[fe80::2%veth]:7000' 2>&1 | grep -o '^path: [a-z]*'
                wait $far
                """);

        assertThat(output).containsExactly("path: udp", "path: udp", "path: udp", BY_TCP, "path: tcp");
    }

    @Test
    void theDataTakesTheNamedNetworkWhileTheHandshakeTakesAnother() throws InterruptedException {
        List<String> output = run(TWO_NETWORKS + """
                for via in messaging multirail stream; do pipe 10.9.0.2:7000 --via $via; done
                BOUND=10.9.0.2:7000 pipe 10.9.0.2:7000 --via messaging
                VERBENA_NETWORK=fast pipe 10.9.0.2:7000 --via messaging -d udp
                listen perf
                on a "${VERBENA[@]}" perf put-bw write-bw --seconds 0.05 --warm-up 0 --connect 10.9.0.2:7000 > /dev/null 2>&1; wait $far
                received b slow
                """);

        assertThat(output).startsWith(BY_TCP, BY_TCP, BY_TCP, BY_TCP, "path: udp");
        assertThat(Long.parseLong(output.getLast())).isLessThan(100_000);
    }

    @Test
    void whereTheNamedNetworkConnectsAndThenStaysSilentTheCallGoesBack() throws InterruptedException {
        List<String> output = run(TWO_NETWORKS + """
                drop b input 'iifname fast tcp flags & psh != 0'
                pipe 10.9.0.2:7000 --via messaging
                """);

        assertThat(output)
                .singleElement()
                .asString()
                .startsWith("path: udp")
                .contains("tcp to 10.8.0.2:7000: no answer");
    }

    @Test
    void whereTheNamedNetworkDropsTcpAutoTakesUdpThereAndThenTheHandshakesNetwork() throws InterruptedException {
        List<String> output = run(TWO_NETWORKS + """
                drop b input 'iifname fast meta l4proto tcp'
                for via in messaging multirail; do pipe 10.9.0.2:7000 --via $via; done
                received b slow
                drop b input 'iifname fast meta l4proto udp'
                pipe 10.9.0.2:7000 --via messaging
                """);

        assertThat(output.subList(0, 2))
                .allMatch(path -> path.startsWith("path: udp") && path.contains("tcp to 10.8.0.2:7000: no answer"));
        assertThat(Long.parseLong(output.get(2))).isLessThan(100_000);
        assertThat(output.getLast()).startsWith("path: tcp").contains("10.8.0.2:7000", "udp: a probe");
    }
}
