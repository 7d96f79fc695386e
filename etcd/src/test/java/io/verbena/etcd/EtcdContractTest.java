package io.verbena.etcd;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.etcd.jetcd.Client;
import io.etcd.jetcd.auth.Permission;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.memory.Deployment;
import io.verbena.memory.Lane;
import io.verbena.memory.MemoryNode;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A real etcd on loopback. */
@Tag("system")
class EtcdContractTest extends ControlPlaneContract {
    private static final String PREFIX = "/verbena/test/";

    private final int peerPort = closeLater(new ReservedPort()).number();
    private String scheme = "http";
    private List<String> flags = List.of();

    static final class Holder {
        private Holder() {}

        public static void main(String[] arguments) throws IOException {
            hold(EtcdControlPlane.open(EtcdOptions.builder(PREFIX, List.of("http://127.0.0.1:" + arguments[0]))
                    .build()));
        }
    }

    private String endpoint() {
        return scheme + "://127.0.0.1:" + port;
    }

    @Override
    ChildProcess startServer() throws InterruptedException {
        String peers = "http://127.0.0.1:" + peerPort;
        ChildProcess child = ChildProcess.start(ChildProcess.under(
                List.of(
                        "etcd",
                        "--data-dir=" + folder.resolve("data"),
                        "--listen-client-urls=" + endpoint(),
                        "--advertise-client-urls=" + endpoint(),
                        "--listen-peer-urls=" + peers,
                        "--initial-advertise-peer-urls=" + peers,
                        "--initial-cluster=default=" + peers),
                flags));
        for (int looks = 0;
                child.errors().stream().noneMatch(line -> line.contains("ready to serve client requests"));
                looks++) {
            assertThat(looks).as("%s", child).isLessThan(3000);
            Thread.sleep(20);
        }
        return child;
    }

    @Override
    Class<?> holder() {
        return Holder.class;
    }

    private EtcdOptions.Builder options() {
        return EtcdOptions.builder(PREFIX, List.of(endpoint()));
    }

    private ControlPlane plane(EtcdOptions.Builder options) {
        return closeLater(EtcdControlPlane.open(options.build()));
    }

    @Override
    ControlPlane newPlane() {
        return plane(options());
    }

    private void assertWorksAcrossARestart(EtcdOptions.Builder options) throws InterruptedException {
        ControlPlane.Claim reader = plane(options).claim(0, TIMEOUT).join();
        ControlPlane.Claim writer = plane(options).claim(1, TIMEOUT).join();
        writer.publish("name", new byte[] {1});
        assertThat(next(reader, 1)).containsExactly(1);
        CompletableFuture<Optional<byte[]>> waiting = reader.await(1, "name", new byte[] {1}, TIMEOUT);
        server.kill();
        server = startServer();
        writer.publish("name", new byte[] {2});
        assertThat(waiting.join()).contains(new byte[] {2});
    }

    @Test
    void credentialsForThePrefixAreNeededAndEnough() throws Exception {
        try (Client admin = Client.builder().endpoints(endpoint()).build()) {
            var auth = admin.getAuthClient();
            for (String name : List.of("root", "node")) {
                auth.userAdd(EtcdClient.bytes(name), EtcdClient.bytes("sesame")).get();
                auth.roleAdd(EtcdClient.bytes(name)).get();
                auth.userGrantRole(EtcdClient.bytes(name), EtcdClient.bytes(name))
                        .get();
            }
            auth.roleGrantPermission(
                            EtcdClient.bytes("node"),
                            EtcdClient.bytes(PREFIX),
                            EtcdClient.bytes("/verbena/test0"),
                            Permission.Type.READWRITE)
                    .get();
            auth.authEnable().get();
        }
        assertFails(newPlane().claim(0, TIMEOUT), RdmaException.Kind.REFUSED, "credentials");
        assertFails(
                plane(options().credentials("node", "wrong")).claim(0, TIMEOUT),
                RdmaException.Kind.REFUSED,
                "credentials");
        assertFails(
                plane(EtcdOptions.builder("/other", List.of(endpoint())).credentials("node", "sesame"))
                        .claim(0, TIMEOUT),
                RdmaException.Kind.REFUSED,
                "permission denied");
        assertWorksAcrossARestart(options().credentials("node", "sesame"));
    }

    @Test
    void tlsProvesEachEndToTheOther() throws Exception {
        Path certificate = folder.resolve("certificate.pem");
        Path key = folder.resolve("key.pem");
        try (ChildProcess openssl = ChildProcess.start(List.of(
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-days",
                "2",
                "-subj",
                "/CN=test",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-keyout",
                "" + key,
                "-out",
                "" + certificate))) {
            openssl.awaitSuccess();
        }
        server.kill();
        scheme = "https";
        flags = List.of(
                "--cert-file=" + certificate,
                "--key-file=" + key,
                "--client-cert-auth",
                "--trusted-ca-file=" + certificate);
        server = startServer();

        assertWorksAcrossARestart(options().trustedCertificates(certificate).certificate(certificate, key));
        assertFails(
                plane(options().certificate(certificate, key)).claim(2, Duration.ofSeconds(5)),
                RdmaException.Kind.TIMED_OUT,
                "certification path");
        assertFails(
                plane(options().trustedCertificates(certificate)).claim(2, Duration.ofSeconds(5)),
                RdmaException.Kind.TIMED_OUT,
                "certificates");
        assertThatThrownBy(() -> plane(options().trustedCertificates(folder.resolve("missing"))))
                .hasMessageContainingAll("missing", "PEM");
    }

    @Test
    void aClaimWhoseLeaseHasLapsedPublishesItsRecordsAgain() throws Exception {
        ControlPlane.Claim reader = claim(0);
        ChildProcess holder = closeLater(ChildProcess.java(holder(), "" + port));
        assertThat(next(reader, 1)).containsExactly(1);
        holder.pause();
        while (reader.await(1, "name", NOTHING, Duration.ofSeconds(1)).join().isPresent()) Thread.sleep(200);

        holder.resume();
        assertThat(next(reader, 1)).containsExactly(1);
    }

    @Test
    void theManualsSampleJoins() throws InterruptedException {
        String url = endpoint();
        Deployment deployment =
                Deployment.builder("ranker").servers(1).clients(0).build();
        int id = 0;
        try (Context context = Context.open()) {
            EtcdOptions options =
                    EtcdOptions.builder("/verbena/ranker/", List.of(url)).build();
            try (EtcdControlPlane plane = EtcdControlPlane.open(options);
                    MemoryNode node = MemoryNode.join(context, deployment, id, plane)) {
                use(node);
            }
        }
    }

    private static void use(MemoryNode node) throws InterruptedException {
        try (Lane lane = node.openLane(0)) {
            lane.awaitConnected(TIMEOUT);
            assertThat(lane.generation(0)).isPositive();
        }
    }
}
