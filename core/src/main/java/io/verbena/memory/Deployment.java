package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.util.OptionChecks;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/** What all nodes must agree on. The servers have the ids from 0, and the clients follow. */
public final class Deployment {
    private static final int DIGEST_BYTES = 8;

    private final Builder values;

    private Deployment(Builder values) {
        this.values = values;
    }

    /** Starts with one server, one client, epoch 0, and every node connected to every other. */
    public static Builder builder(String id) {
        return new Builder(id);
    }

    public Builder toBuilder() {
        return values.copy();
    }

    public String id() {
        return values.id;
    }

    /** The number of this run. Raise it to keep the nodes of an earlier run out. */
    public long epoch() {
        return values.epoch;
    }

    public int servers() {
        return values.servers;
    }

    public int clients() {
        return values.clients;
    }

    public int nodes() {
        return servers() + clients();
    }

    /** The program's own settings, such as a table's layout. Nodes compare its digest. Empty by default. */
    public String configuration() {
        return values.configuration;
    }

    public Role roleOf(int node) {
        return OptionChecks.check("A node's id", node, 0, nodes() - 1) < servers() ? Role.SERVER : Role.CLIENT;
    }

    /** The ids of the nodes in a role, in order. */
    public List<Integer> nodesOf(Role role) {
        return IntStream.range(0, nodes())
                .filter(node -> roleOf(node) == role)
                .boxed()
                .toList();
    }

    /** Whether nodes of these roles reach each other. A node always reaches itself. */
    public boolean connects(Role one, Role other) {
        return !values.unconnectedRoles.contains(EnumSet.of(one, other));
    }

    /** Returns the ids of the nodes that a node reaches, including its own. */
    List<Integer> neighboursOf(int node) {
        return IntStream.range(0, nodes())
                .filter(other -> other == node || connects(roleOf(node), roleOf(other)))
                .boxed()
                .toList();
    }

    /**
     * Describes the topology and the configuration so that a person can see where two differ. Records store this text.
     */
    String digest() {
        var digest = new StringJoiner(" ").add("servers=" + servers()).add("clients=" + clients());
        if (connects(Role.SERVER, Role.SERVER)) digest.add("server-server");
        if (connects(Role.SERVER, Role.CLIENT)) digest.add("server-client");
        if (connects(Role.CLIENT, Role.CLIENT)) digest.add("client-client");
        if (!configuration().isEmpty())
            digest.add("own=" + HexFormat.of().formatHex(sha256(configuration()), 0, DIGEST_BYTES));
        return digest.toString();
    }

    private static byte[] sha256(String text) {
        try {
            return MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8));
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError("Every JDK has SHA-256", impossible);
        }
    }

    @Override
    public String toString() {
        return "deployment %s, epoch %d (%s)".formatted(id(), epoch(), digest());
    }

    /** Builds a {@link Deployment}, whose methods say what each value means. */
    public static final class Builder {
        private final String id;
        private final Set<Set<Role>> unconnectedRoles = new HashSet<>();
        private long epoch;
        private int servers = 1;
        private int clients = 1;
        private String configuration = "";

        private Builder(String id) {
            OptionChecks.check("The length of a deployment's id", id.length(), 1, 128);
            this.id = id;
        }

        public Builder epoch(long value) {
            epoch = OptionChecks.check("epoch", value, 0L, Long.MAX_VALUE);
            return this;
        }

        public Builder servers(int value) {
            servers = OptionChecks.check("servers", value, 0, GlobalAddress.MAX_NODE + 1);
            return this;
        }

        public Builder clients(int value) {
            clients = OptionChecks.check("clients", value, 0, GlobalAddress.MAX_NODE + 1);
            return this;
        }

        public Builder configuration(String value) {
            configuration = value;
            return this;
        }

        /**
         * Sets whether nodes of these roles reach each other, in both directions. Leaving a pair out saves queue pairs.
         */
        public Builder connect(Role one, Role other, boolean isConnected) {
            if (isConnected) unconnectedRoles.remove(EnumSet.of(one, other));
            else unconnectedRoles.add(EnumSet.of(one, other));
            return this;
        }

        public Deployment build() {
            OptionChecks.check("The number of servers and clients", servers + clients, 1, GlobalAddress.MAX_NODE + 1);
            return new Deployment(copy());
        }

        private Builder copy() {
            Builder copy = new Builder(id)
                    .epoch(epoch)
                    .servers(servers)
                    .clients(clients)
                    .configuration(configuration);
            copy.unconnectedRoles.addAll(unconnectedRoles);
            return copy;
        }
    }
}
