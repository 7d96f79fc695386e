package io.verbena.spark;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Where the executors listen, as the driver knows it. Questions and answers are arrays of strings, which Spark's RPC
 * can read whichever class loader has this jar.
 */
record Directory(Driver driver) {
    private static final String VERSION = "1";
    private static final String PUBLISH = "publish";
    private static final String FIND = "find";
    private static final String LIST = "list";
    private static final int MAX_LISTED = 64;

    /** Carries a question to the driver's {@link Register}. */
    interface Driver {
        String[] ask(String... question) throws IOException;
    }

    /** The identity tells the executor from whoever gets its port after it has died. */
    record Entry(String host, int port, UUID identity) {}

    void publish(String executor, Entry entry) throws IOException {
        driver.ask(VERSION, PUBLISH, executor, entry.host, Integer.toString(entry.port), entry.identity.toString());
    }

    Optional<Entry> find(String executor) throws IOException {
        String[] words = driver.ask(VERSION, FIND, executor);
        if (words.length == 0) return Optional.empty();
        return Optional.of(new Entry(words[0], Integer.parseInt(words[1]), UUID.fromString(words[2])));
    }

    /** All executors of a small application, and some of a large one. */
    List<String> someExecutors() throws IOException {
        return List.of(driver.ask(VERSION, LIST));
    }

    /** The driver's end. Thread-safe. */
    static final class Register {
        private final Map<String, String[]> entries = new ConcurrentHashMap<>();

        String[] answer(String... question) {
            if (!question[0].equals(VERSION)) {
                throw new IllegalArgumentException(
                        "The driver's Verbena speaks version %s, and this executor's %s. Give both the same jar."
                                .formatted(VERSION, question[0]));
            }
            return switch (question[1]) {
                case PUBLISH -> {
                    entries.put(question[2], Arrays.copyOfRange(question, 3, question.length));
                    yield new String[0];
                }
                case FIND -> entries.getOrDefault(question[2], new String[0]);
                case LIST -> entries.keySet().stream().limit(MAX_LISTED).toArray(String[]::new);
                default -> throw new IllegalArgumentException("The driver's Verbena does not know " + question[1]);
            };
        }

        void forget(String executor) {
            entries.remove(executor);
        }
    }
}
