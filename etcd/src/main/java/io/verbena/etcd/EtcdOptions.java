package io.verbena.etcd;

import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The address of an etcd cluster, and the credentials for it. */
public final class EtcdOptions {
    private final Builder values;

    private EtcdOptions(Builder values) {
        this.values = values;
    }

    /**
     * Returns a builder with no credentials.
     *
     * @param prefix the start of this deployment's keys, such as {@code /verbena/ranker/}. Each deployment needs
     *     its own
     * @param endpoints such as {@code http://10.0.0.1:2379}, or with {@code https} for TLS
     */
    public static Builder builder(String prefix, List<String> endpoints) {
        return new Builder(prefix, endpoints);
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** Returns the prefix of this deployment's keys, which ends with a slash. */
    public String prefix() {
        return values.prefix;
    }

    public List<URI> endpoints() {
        return values.endpoints;
    }

    /** Returns the etcd user, who must be allowed to read and write the prefix. There is none by default. */
    public Optional<String> user() {
        return Optional.ofNullable(values.user);
    }

    String password() {
        return values.password;
    }

    /** Returns the PEM file of the authorities that may sign etcd's certificate. By default the JDK's are trusted. */
    public Optional<Path> trustedCertificates() {
        return Optional.ofNullable(values.trustedCertificates);
    }

    /** Returns the client's certificate chain, in PEM, for a cluster that requires one. */
    public Optional<Path> certificate() {
        return Optional.ofNullable(values.certificate);
    }

    /** Returns the private key of {@link #certificate()}, in PEM and PKCS #8. */
    public Optional<Path> key() {
        return Optional.ofNullable(values.key);
    }

    boolean usesTls() {
        return values.usesTls();
    }

    /** Builds {@link EtcdOptions}, whose methods say what each option means. */
    public static final class Builder {
        private final String prefix;
        private final List<URI> endpoints;
        private @Nullable String user;
        private String password = "";
        private @Nullable Path trustedCertificates;
        private @Nullable Path certificate;
        private @Nullable Path key;

        private Builder(String prefix, List<String> endpoints) {
            this.prefix = prefix.endsWith("/") ? prefix : prefix + "/";
            this.endpoints = endpoints.stream().map(Builder::endpoint).toList();
            if (this.endpoints.stream().map(URI::getScheme).distinct().count() != 1) {
                throw new IllegalArgumentException(
                        "Give at least one endpoint, and all with http or all with https, not " + endpoints + ".");
            }
        }

        private static URI endpoint(String text) {
            if (text.strip().matches("https?://([\\w.-]+|\\[[\\p{XDigit}:.]+]):\\d{1,5}/?")) {
                URI endpoint = URI.create(text.strip().replaceAll("/$", ""));
                if (endpoint.getHost() != null) return endpoint;
            }
            throw new IllegalArgumentException("'" + text + "' is not an endpoint such as http://10.0.0.1:2379.");
        }

        private boolean usesTls() {
            return endpoints.getFirst().getScheme().equals("https");
        }

        public Builder credentials(String name, String secret) {
            user = name;
            password = secret;
            return this;
        }

        public Builder trustedCertificates(Path value) {
            trustedCertificates = value;
            return this;
        }

        public Builder certificate(Path chain, Path privateKey) {
            certificate = chain;
            key = privateKey;
            return this;
        }

        /** Throws {@link IllegalArgumentException} if there are certificates for endpoints without TLS. */
        public EtcdOptions build() {
            if (!usesTls() && (trustedCertificates != null || certificate != null)) {
                throw new IllegalArgumentException("Certificates need TLS. Give endpoints that begin with https://.");
            }
            return new EtcdOptions(copy());
        }

        private Builder copy() {
            var copy = new Builder(prefix, endpoints.stream().map(URI::toString).toList());
            copy.user = user;
            copy.password = password;
            copy.trustedCertificates = trustedCertificates;
            copy.certificate = certificate;
            copy.key = key;
            return copy;
        }
    }
}
