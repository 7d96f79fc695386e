package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TlsContractTest extends SocketContract {
    private static final byte[] PAYLOAD = PatternBytes.of(300_000);

    private static SSLContext tls;

    @BeforeAll
    static void makeKey(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("key.p12");
        String keytool =
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
        try (ChildProcess process = ChildProcess.start(List.of(
                keytool,
                "-genkeypair",
                "-keyalg",
                "EC",
                "-dname",
                "CN=test",
                "-storepass",
                "password",
                "-keystore",
                file.toString()))) {
            process.awaitSuccess();
        }
        KeyStore store = KeyStore.getInstance(file.toFile(), "password".toCharArray());
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, "password".toCharArray());
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        tls = SSLContext.getInstance("TLS");
        tls.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
    }

    private static TestWaits.Call<Void> echoOverTls(Socket accepted) {
        return TestWaits.start(() -> {
            try (Socket secure = tls.getSocketFactory().createSocket(accepted, null, true)) {
                secure.getOutputStream().write(secure.getInputStream().readNBytes(PAYLOAD.length));
                assertThat(secure.getInputStream().read()).isEqualTo(-1);
            }
            return null;
        });
    }

    @Test
    void anSslSocketRunsOnASocket() throws Exception {
        Pair<Socket> pair = sockets();
        TestWaits.Call<Void> server = echoOverTls(pair.server());
        try (Socket secure = tls.getSocketFactory().createSocket(pair.client(), "test", 1, true)) {
            secure.getOutputStream().write(PAYLOAD);
            assertThat(secure.getInputStream().readNBytes(PAYLOAD.length)).isEqualTo(PAYLOAD);
        }
        server.result();
    }

    @Test
    void anSslEngineRunsOnASelectorAgainstAnSslSocketOnAView() throws Exception {
        Pair<SocketChannel> pair = channels();
        TestWaits.Call<Void> server = echoOverTls(pair.server().socket());
        SSLEngine engine = tls.createSSLEngine();
        engine.setUseClientMode(true);
        Selector selector = openSelector();
        SelectionKey key = pair.client().configureBlocking(false).register(selector, OP_READ);
        ByteBuffer plainOut = ByteBuffer.wrap(PAYLOAD);
        ByteBuffer plainIn = ByteBuffer.allocate(2 * PAYLOAD.length);
        ByteBuffer netOut = ByteBuffer.allocate(2 * PAYLOAD.length);
        ByteBuffer netIn = ByteBuffer.allocate(2 * PAYLOAD.length);

        while (plainIn.position() < PAYLOAD.length) {
            int progress = engine.wrap(plainOut, netOut).bytesProduced()
                    + pair.client().write(netOut.flip());
            key.interestOps(netOut.hasRemaining() ? OP_READ | OP_WRITE : OP_READ);
            netOut.compact();
            assertThat(pair.client().read(netIn)).isNotNegative();
            progress += engine.unwrap(netIn.flip(), plainIn).bytesConsumed();
            netIn.compact();
            for (Runnable task; (task = engine.getDelegatedTask()) != null; progress++) task.run();
            if (progress == 0) selector.select(_ -> {});
        }
        assertThat(plainIn.flip()).isEqualTo(ByteBuffer.wrap(PAYLOAD));
        engine.closeOutbound();
        engine.wrap(plainOut, netOut);
        pair.client().write(netOut.flip());
        server.result();
    }
}
