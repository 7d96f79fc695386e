package io.verbena.etcd;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.etcd.jetcd.Client;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.api.KVGrpc;
import io.etcd.jetcd.api.LeaseGrpc;
import io.etcd.jetcd.api.WatchGrpc;
import io.etcd.jetcd.auth.Permission;
import io.etcd.jetcd.options.GetOption;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.examples.HelloEtcd;
import io.verbena.memory.Deployment;
import io.verbena.memory.Lane;
import io.verbena.memory.MemoryNode;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.assertj.core.api.ThrowingConsumer;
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
            hold(
                    EtcdControlPlane.open(EtcdOptions.builder(PREFIX, List.of("http://127.0.0.1:" + arguments[0]))
                            .build()),
                    arguments[1]);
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

    private void enableAuthentication() throws Exception {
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
    }

    @Test
    void credentialsForThePrefixAreNeededAndEnough() throws Exception {
        enableAuthentication();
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

    /** Restarts etcd with signed tokens, because each use of a simple token postpones its expiry. */
    private void requireTokensThatLast(Duration lifetime) throws Exception {
        Path key =
                Files.writeString(folder.resolve("token.key"), UUID.randomUUID().toString());
        server.kill();
        flags = List.of(
                "--auth-token=jwt,sign-method=HS256,priv-key=%s,ttl=%ds".formatted(key, lifetime.toSeconds()),
                "--bcrypt-cost=4");
        server = startServer();
        enableAuthentication();
    }

    private TokenCheckingProxy newProxy() throws IOException {
        return closeLater(new TokenCheckingProxy(port, PREFIX));
    }

    private ControlPlane planeBehind(TokenCheckingProxy proxy) {
        return plane(EtcdOptions.builder(PREFIX, List.of(proxy.endpoint())).credentials("node", "sesame"));
    }

    private Client clientOf(String user, String... endpoints) {
        return closeLater(Client.builder()
                .endpoints(endpoints)
                .user(EtcdClient.bytes(user))
                .password(EtcdClient.bytes("sesame"))
                .build());
    }

    /** Returns the revision that created each key of node 1. A key that lapsed and came back has a later one. */
    private static List<Long> createRevisions(Client admin) throws Exception {
        GetOption all = GetOption.builder().isPrefix(true).build();
        return admin.getKVClient().get(EtcdClient.bytes(PREFIX + "1/"), all).get().getKvs().stream()
                .map(KeyValue::getCreateRevision)
                .toList();
    }

    private static void awaitUntil(String what, Callable<Boolean> condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.call()) {
            assertThat(Duration.ofNanos(System.nanoTime() - start)).as(what).isLessThan(TIMEOUT);
            Thread.sleep(100);
        }
    }

    private void assertOutlivesARefusedRenewal(String reason, ThrowingConsumer<Client> invalidateToken)
            throws Exception {
        TokenCheckingProxy proxy = newProxy();
        Client admin = clientOf("root", endpoint());
        // The holder awaits nothing, because the reads of a wait would replace its token.
        ControlPlane.Claim holder = planeBehind(proxy).claim(1, TIMEOUT).join();
        holder.publish("name", new byte[] {1});
        awaitUntil("the claim and its record", () -> createRevisions(admin).size() == 2);
        List<Long> before = createRevisions(admin);
        proxy.refusedRenewals.clear();

        invalidateToken.accept(admin);
        awaitUntil("a refused renewal", () -> proxy.refusedRenewals.contains(reason));
        Thread.sleep(ControlPlane.CLAIM_LIFETIME.plusSeconds(3));

        assertThat(createRevisions(admin)).hasSize(2).isEqualTo(before);
        assertThat(holder.lost()).isNotDone();
    }

    @Test
    void aClaimAndItsRecordsOutliveTheirToken() throws Exception {
        requireTokensThatLast(Duration.ofSeconds(6));
        assertOutlivesARefusedRenewal("etcdserver: invalid auth token", _ -> {});
    }

    @Test
    void aClaimAndItsRecordsOutliveAChangeOfRolesThatOutdatesTheirToken() throws Exception {
        requireTokensThatLast(Duration.ofHours(1));
        assertOutlivesARefusedRenewal(
                "etcdserver: revision of auth store is old",
                admin ->
                        admin.getAuthClient().roleAdd(EtcdClient.bytes("other")).get());
    }

    @Test
    void everyOtherCallReplacesAnInvalidToken() throws Exception {
        enableAuthentication();
        TokenCheckingProxy proxy = newProxy();
        Client admin = clientOf("root", endpoint());

        proxy.forgetTokenAtNext(LeaseGrpc.getLeaseGrantMethod());
        proxy.forgetTokenAtNext(KVGrpc.getTxnMethod());
        ControlPlane.Claim claim = planeBehind(proxy).claim(1, TIMEOUT).join();

        proxy.forgetTokenAtNext(KVGrpc.getRangeMethod());
        proxy.forgetTokenAtNext(WatchGrpc.getWatchMethod());
        CompletableFuture<Optional<byte[]>> waiting = claim.await(1, "name", NOTHING, TIMEOUT);
        awaitUntil("a grant, a transaction, a read and a watch", proxy::hasForgottenAll);

        proxy.forgetTokenAtNext(KVGrpc.getTxnMethod());
        claim.publish("name", new byte[] {1});
        assertThat(waiting.join()).contains(new byte[] {1});

        proxy.forgetTokenAtNext(LeaseGrpc.getLeaseRevokeMethod());
        claim.close();
        assertThat(createRevisions(admin)).isEmpty();
        assertThat(proxy.hasForgottenAll()).isTrue();
    }

    @Test
    void aLeaseIsRenewedWhicheverMemberStillKnowsItsToken() throws Exception {
        enableAuthentication();
        List<TokenCheckingProxy> members = List.of(newProxy(), newProxy(), newProxy());
        List<String> endpoints =
                members.stream().map(TokenCheckingProxy::endpoint).toList();
        var etcd = new EtcdClient(
                clientOf("node", endpoints.toArray(String[]::new)),
                EtcdOptions.builder(PREFIX, endpoints).build());
        var lease = new ClaimLease(etcd, 1);
        awaitUntil("the claim", () -> isAnswered(lease::acquire));

        for (TokenCheckingProxy survivor : members) {
            // Calls go to the members in turn. Each round starts at the same member, so the rounds cover every order.
            for (TokenCheckingProxy member : members) {
                int before = member.acceptedRenewals.get();
                awaitUntil("a renewal", () -> isAnswered(lease::renew) && member.acceptedRenewals.get() > before);
            }
            for (TokenCheckingProxy member : members) if (!member.equals(survivor)) member.forgetTokensSeenBy(survivor);
            awaitUntil("a renewal", () -> isAnswered(lease::renew));
        }
        assertThat(members).anyMatch(member -> !member.refusedRenewals.isEmpty());
    }

    /** Returns false if the call timed out, which a busy machine can cause. Any other failure is thrown. */
    private static boolean isAnswered(Callable<Boolean> call) throws Exception {
        try {
            call.call();
            return true;
        } catch (EtcdClient.CallFailure failure) {
            if (failure.getCause() instanceof TimeoutException) return false;
            throw failure;
        }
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
        ChildProcess holder = closeLater(ChildProcess.java(holder(), "" + port, "named"));
        assertThat(next(reader, 1)).containsExactly(1);
        holder.pause();
        while (reader.await(1, "name", NOTHING, Duration.ofSeconds(1)).join().isPresent()) Thread.sleep(200);

        holder.resume();
        assertThat(next(reader, 1)).containsExactly(1);
    }

    @Test
    void theManualsSampleRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(HelloEtcd.class, endpoint())) {
            assertThat(child.awaitSuccess().output()).containsExactly("Hello, RDMA");
        }
    }

    @Test
    void aDeclaredNodeJoins() throws InterruptedException {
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
