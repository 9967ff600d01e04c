# frozen_string_literal: true

# Evaluates a folder of NAME.rb files, each an expression that gives a hash, for the probe and for rbtrace.
#
# The report is words in pairs: "NAME/KEY NUMBER", "NAME/KEY =TEXT" or "NAME/ !ERROR". Any byte that is not plain is
# spelt %XX, so a word has no space and survives `inspect`.
module MetricdExpressions
  MOST_BYTES = 8192 # of the whole report
  MOST_TEXT = 200
  MOST_DEPTH = 8

  @compiled = {}

  class << self
    def report(folder)
      names = Dir.children(folder).grep(/\A\w+\.rb\z/).sort
      "expressions.sampled #{Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)} " +
        names.map { |name| evaluate(File.basename(name, ".rb"), "#{folder}/#{name}", MOST_BYTES / names.size) }.join
    rescue SystemCallError
      ""
    end

    private

    def evaluate(name, path, room)
      source = File.read(path, encoding: "BOM|UTF-8")
      result = (@compiled[source] ||= compile(source, name)).call
      result = { value: result } unless result.is_a?(Hash)
      text = pairs(result, "", 1).map { |key, value| "#{name}/#{escape(key)} #{value} " }.join
      text.bytesize <= room ? text : "#{name}/ !#{escape("the result is over its limit of #{room} bytes")} "
    rescue StandardError, ScriptError, SystemStackError => e
      message = e.respond_to?(:original_message) ? e.original_message : e.message # suggestions are slow to find
      "#{name}/ !#{escape("#{e.class}: #{message.b[/.*/]}")} "
    end

    # With a binding of its own, it cannot touch the program's local variables.
    def compile(source, name)
      NEW_BINDING.call.eval("lambda do\n#{source}\nend", "(#{name})", 0)
    end

    def pairs(hash, prefix, depth)
      hash.first(MOST_BYTES).flat_map do |key, value|
        key = "#{prefix}#{key}"
        next pairs(value, "#{key}_", depth + 1) if value.is_a?(Hash) && depth < MOST_DEPTH

        value.nil? || key.empty? ? [] : [[key, word(value)]]
      end
    end

    def word(value)
      return value ? 1 : 0 if [true, false].include?(value)
      return value.to_f if value.is_a?(Numeric) && value.real? && value.abs < 2**53

      "=#{escape(value.to_s)}"
    end

    def escape(text)
      text.b[0, MOST_TEXT].gsub(/[^\w.:-]/n) { |byte| format("%%%02X", byte.ord) }
    end
  end
end

MetricdExpressions::NEW_BINDING = -> { binding }
