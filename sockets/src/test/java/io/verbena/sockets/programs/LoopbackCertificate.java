package io.verbena.sockets.programs;

import io.verbena.testing.ChildProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A self-signed certificate for 127.0.0.1, as a key store for JVMs and as a PEM file for other programs. */
record LoopbackCertificate(Path keyStore, Path pem) {
    private static final String PASSWORD = "password";

    static LoopbackCertificate create(Path folder) throws IOException, InterruptedException {
        Path keyStore = folder.resolve("keys.p12");
        keytool(keyStore, "-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1", "-ext", "san=ip:127.0.0.1");
        Path pem = Files.write(folder.resolve("certificate.pem"), keytool(keyStore, "-exportcert", "-rfc"));
        return new LoopbackCertificate(keyStore, pem);
    }

    private static List<String> keytool(Path keyStore, String... arguments) throws InterruptedException {
        List<String> command = new ArrayList<>();
        command.add(
                Path.of(ChildProcess.javaExecutable()).resolveSibling("keytool").toString());
        command.addAll(List.of(arguments));
        command.addAll(List.of("-keystore", keyStore.toString(), "-storepass", PASSWORD));
        try (ChildProcess keytool = ChildProcess.start(command)) {
            return keytool.awaitSuccess().output();
        }
    }

    /** Returns the options with which a JVM's default TLS context presents and trusts this certificate. */
    List<String> jvmOptions() {
        return List.of(
                "-Djavax.net.ssl.keyStore=" + keyStore,
                "-Djavax.net.ssl.keyStorePassword=" + PASSWORD,
                "-Djavax.net.ssl.trustStore=" + keyStore,
                "-Djavax.net.ssl.trustStorePassword=" + PASSWORD);
    }
}
