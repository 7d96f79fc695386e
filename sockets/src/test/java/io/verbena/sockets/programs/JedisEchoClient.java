package io.verbena.sockets.programs;

import redis.clients.jedis.ClientSetInfoConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.Jedis;

/** Stores each payload in the Redis server on the port in its argument, and reads it back. */
final class JedisEchoClient {
    private static final int TIMEOUT_MILLIS = 60_000;

    private JedisEchoClient() {}

    public static void main(String[] arguments) throws Exception {
        byte[] key = {'k'};
        try (Jedis jedis = connect(Integer.parseInt(arguments[0]))) {
            ClientLoop.runEchoes(payload -> {
                jedis.set(key, payload);
                return jedis.getDel(key);
            });
        }
    }

    /** Jedis would announce its version with a command that Redis before 7.2 answers with an error. */
    static Jedis connect(int port) {
        return new Jedis(
                "127.0.0.1",
                port,
                DefaultJedisClientConfig.builder()
                        .timeoutMillis(TIMEOUT_MILLIS)
                        .clientSetInfoConfig(ClientSetInfoConfig.DISABLED)
                        .build());
    }
}
