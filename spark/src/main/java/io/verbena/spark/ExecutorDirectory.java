package io.verbena.spark;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Publishes and looks up executors' addresses at the driver. Requests and replies are arrays of strings, which Spark's
 * RPC can deserialize whichever class loader has loaded this jar.
 */
record ExecutorDirectory(DriverRpc driver) {
    private static final String VERSION = "1";
    private static final String PUBLISH = "publish";
    private static final String FIND = "find";
    private static final String LIST = "list";
    private static final int MAX_LISTED = 64;

    /** Sends a request to the driver's {@link Registry}, and returns the reply. */
    interface DriverRpc {
        String[] ask(String... request) throws IOException;
    }

    /** The identity distinguishes the executor from a process that reuses its port after it has died. */
    record ExecutorAddress(String host, int port, UUID identity) {}

    void publish(String executor, ExecutorAddress entry) throws IOException {
        driver.ask(VERSION, PUBLISH, executor, entry.host, Integer.toString(entry.port), entry.identity.toString());
    }

    Optional<ExecutorAddress> find(String executor) throws IOException {
        String[] fields = driver.ask(VERSION, FIND, executor);
        if (fields.length == 0) return Optional.empty();
        return Optional.of(new ExecutorAddress(fields[0], Integer.parseInt(fields[1]), UUID.fromString(fields[2])));
    }

    /** Returns the ids of up to {@link #MAX_LISTED} executors. */
    List<String> listExecutors() throws IOException {
        return List.of(driver.ask(VERSION, LIST));
    }

    /** The driver's table of addresses, which answers the requests. Thread-safe. */
    static final class Registry {
        private final Map<String, String[]> entries = new ConcurrentHashMap<>();

        String[] answer(String... request) {
            if (!request[0].equals(VERSION)) {
                throw new IllegalArgumentException(
                        "The driver's Verbena speaks version %s, and this executor's %s. Give both the same jar."
                                .formatted(VERSION, request[0]));
            }
            return switch (request[1]) {
                case PUBLISH -> {
                    entries.put(request[2], Arrays.copyOfRange(request, 3, request.length));
                    yield new String[0];
                }
                case FIND -> entries.getOrDefault(request[2], new String[0]);
                case LIST -> entries.keySet().stream().limit(MAX_LISTED).toArray(String[]::new);
                default -> throw new IllegalArgumentException("The driver's Verbena does not know " + request[1]);
            };
        }

        void forget(String executor) {
            entries.remove(executor);
        }
    }
}
