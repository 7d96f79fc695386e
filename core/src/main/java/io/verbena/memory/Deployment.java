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
    private static final int DEFAULT_MAX_CLIENTS = 1024;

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

    /** The number of declared clients, which is 0 if clients are dynamic. */
    public int clients() {
        return values.clients;
    }

    /** Whether clients come and go without being declared. See {@link Builder#dynamicClients(int)}. */
    public boolean hasDynamicClients() {
        return values.maxDynamicClients > 0;
    }

    /** How many clients, declared or dynamic, there can be at a time. Their ids are below this plus {@link #servers}. */
    public int maxClients() {
        return clients() + values.maxDynamicClients;
    }

    /** Whether a client can change no region but its own. */
    public boolean hasReadOnlyClients() {
        return values.hasReadOnlyClients;
    }

    /** The number of declared nodes. */
    public int nodes() {
        return servers() + clients();
    }

    /** The program's own settings, such as a table's layout. Nodes compare its digest. Empty by default. */
    public String configuration() {
        return values.configuration;
    }

    public Role roleOf(int node) {
        return OptionChecks.check("A node's id", node, 0, servers() + maxClients() - 1) < servers()
                ? Role.SERVER
                : Role.CLIENT;
    }

    boolean isDynamicClient(int node) {
        return node >= nodes();
    }

    /** Whether that node may change the regions of other nodes. */
    boolean mayWrite(int node) {
        return node < servers() || !hasReadOnlyClients();
    }

    /** The ids of the declared nodes in a role, in order. */
    public List<Integer> nodesOf(Role role) {
        return IntStream.range(0, nodes())
                .filter(node -> roleOf(node) == role)
                .boxed()
                .toList();
    }

    /** Whether nodes of these roles reach each other. A declared node always reaches itself. */
    public boolean connects(Role one, Role other) {
        return !values.unconnectedRoles.contains(EnumSet.of(one, other));
    }

    /** Returns the ids of the declared nodes that a node reaches, including its own. */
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
        if (hasDynamicClients()) digest.add("dynamic-clients=" + maxClients());
        if (hasReadOnlyClients()) digest.add("read-only-clients");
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
        private int maxDynamicClients;
        private boolean hasReadOnlyClients;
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

        /** Declares the clients, in place of dynamic ones. */
        public Builder clients(int value) {
            clients = OptionChecks.check("clients", value, 0, GlobalAddress.MAX_NODE + 1);
            maxDynamicClients = 0;
            return this;
        }

        /** Like {@link #dynamicClients(int)}, for up to 1,024 at a time. */
        public Builder dynamicClients() {
            return dynamicClients(DEFAULT_MAX_CLIENTS);
        }

        /**
         * Lets up to {@code max} clients at a time come and go, in place of declared ones. The servers start without
         * them. Such a client joins by {@link MemoryNode#joinAsClient}, and reaches only the servers.
         */
        public Builder dynamicClients(int max) {
            maxDynamicClients = OptionChecks.check("dynamicClients", max, 1, GlobalAddress.MAX_NODE);
            clients = 0;
            return this;
        }

        /** Gives the clients keys that only read. Servers can still write to every region that they reach. */
        public Builder readOnlyClients(boolean value) {
            hasReadOnlyClients = value;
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
            OptionChecks.check(
                    "The number of servers and clients",
                    servers + clients + maxDynamicClients,
                    1,
                    GlobalAddress.MAX_NODE + 1);
            if (maxDynamicClients > 0
                    && (servers == 0 || unconnectedRoles.contains(EnumSet.of(Role.SERVER, Role.CLIENT))))
                throw new IllegalArgumentException("Dynamic clients need a server that they are connected to.");
            return new Deployment(copy());
        }

        private Builder copy() {
            Builder copy = new Builder(id)
                    .epoch(epoch)
                    .servers(servers)
                    .clients(clients)
                    .configuration(configuration);
            copy.maxDynamicClients = maxDynamicClients;
            copy.hasReadOnlyClients = hasReadOnlyClients;
            copy.unconnectedRoles.addAll(unconnectedRoles);
            return copy;
        }
    }
}
