# frozen_string_literal: true

# Publishes this process's GC.stat for metricd's runtime-vm agent. Load it with RUBYOPT=-r/path/to/metricd_probe.rb.
#
# It has no thread, signal handler or open file, since each of those can change how a program behaves. Instead it
# leaves an object to be collected. That object's finalizer runs after the next collection, leaves another such object,
# and writes a small file. Nothing here may raise or print.
#
# Ruby runs finalizers one at a time, but in whichever Ractor collected. Outside the main Ractor, it is an error to use
# a global variable, a module's instance variable, or a constant that is not deeply frozen. So all state is in one
# ordinary object, which the finalizer reaches through its closure.
#
#   METRICD_RUBY_DIRECTORY    where to publish, if not in /dev/shm
#   METRICD_RUBY_OBJECTS=1    also count objects by type, which walks the heap
#   METRICD_RUBY_EXPRESSIONS  also evaluate the NAME.rb files of this folder
#   METRICD_RUBY_INTERVAL     also publish every so many seconds, from a thread
#   METRICD_RUBY_KEEP=1       publish once more at exit, and leave the file for its reader to remove
return if defined?(MetricdProbe)

class MetricdProbe
  WALK_SHARE = 0.01 # of the time, at most, goes to counting objects, and as much to expressions
  EXIT_WAIT = 100   # milliseconds that an exiting program waits, at most, for a report that is being written
  ARMED_OBJECTS = 3 # see arm
  MOST_REPORTS = 10 # in a row, while others collect during each
  TYPES = %w[OBJECT CLASS MODULE FLOAT STRING REGEXP ARRAY HASH STRUCT BIGNUM FILE DATA MATCH COMPLEX RATIONAL SYMBOL
             IMEMO ICLASS ZOMBIE MOVED].to_h { |type| [:"T_#{type}", 0] }.freeze # or Ruby leaves the zeros out

  # Forked workers announce themselves at once. Before Ruby 3.1 they do so at their first collection.
  module Forks
    def _fork
      pid = super
      MetricdProbe.publish if pid.zero?
      pid
    end

    def daemon(*)
      super.tap { MetricdProbe.publish }
    end
  end

  def self.start
    @instance = new
    @instance.start
  rescue StandardError, LoadError
    nil
  end

  def self.publish
    @instance.publish
  rescue StandardError
    nil
  end

  def initialize
    @base = File.expand_path(ENV.fetch("METRICD_RUBY_DIRECTORY", "/dev/shm"))
    @count_objects = ENV["METRICD_RUBY_OBJECTS"] == "1"
    @interval = ENV["METRICD_RUBY_INTERVAL"].to_f
    @keep = ENV["METRICD_RUBY_KEEP"] == "1"
    @expressions = ENV["METRICD_RUBY_EXPRESSIONS"]
    @stat_format = GC.stat.keys.map { |key| "#{key} %s\n" }.join
    @finalizer = proc { |id| collected if @armed.include?(id) }
    @pid = @path = @busy = @stopped = @thread = nil
    @armed = [:start] # the ids of the objects whose finalizers count
    @not_own = @usual_arming = 0
    @program = "ruby"
  end

  def start
    load "#{__dir__}/metricd_expressions.rb" if @expressions && !defined?(MetricdExpressions)
    Process.singleton_class.prepend(Forks) if Process.respond_to?(:_fork)
    at_exit { stop }
    # By the finalizer's own path, so that the objects which Ruby makes when it first runs that are made now.
    @finalizer.call(:start)
  end

  def publish
    update unless @stopped || busy?
  end

  private

  def now
    Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  end

  def allocated
    GC.stat(:total_allocated_objects)
  end

  # Whether another thread or Ractor is writing a report. One that was as this process forked does not count.
  def busy?
    @busy && @pid == Process.pid
  end

  def in_main_ractor?
    !defined?(Ractor) || Ractor.current == Ractor.main
  end

  def only_ractor?
    !defined?(Ractor) || Ractor.count == 1
  end

  def update
    before = allocated
    begin
      @busy = true
      adopt(before) unless @pid == Process.pid && @uid == Process.euid
      write(report(before))
    ensure
      discount(allocated - before)
      @busy = false
    end
  rescue StandardError
    nil
  end

  # Our objects are not the program's. But other threads and Ractors run while we write, so beside them we go by the
  # usual cost.
  def discount(objects)
    alone = only_ractor?
    before = allocated
    @usual = objects if alone && Thread.list.size == 1
    @not_own += [objects, @usual].min
    @not_own += allocated - before if alone
  end

  # Leaves objects to be collected, in place of any earlier ones, whose finalizers will then do nothing.
  #
  # One is not enough. Ruby keeps whatever a word on any stack points to, and making an object leaves such words behind.
  # If this thread now waits while others collect, the object grows old, and only a major collection would free it.
  # Making the next object in the same way overwrites those words.
  def arm(count = ARMED_OBJECTS)
    before = allocated
    @armed = Array.new(count) do
      object = Object.new
      ObjectSpace.define_finalizer(object, @finalizer)
      object.object_id
    end
    objects = allocated - before
    @usual_arming = objects if only_ractor? # beside other Ractors we go by this, as in discount
    @not_own += [objects, @usual_arming].min unless @busy
    nil
  end

  # As Ruby exits it runs finalizers until none is left, so by then this one must not arm another.
  #
  # Other threads and Ractors may collect while we write. The report is then out of date, and the armed objects may
  # have outlived those collections. So both steps are repeated until no collection has come between.
  def collected
    return if @stopped
    return arm(1) if GC.stress # under which any further object of ours would set off the next report

    reports = 0
    while reports < MOST_REPORTS # and not a block, since leaving one early makes an object
      count = GC.count
      arm
      publish
      return if @stopped || GC.count == count

      reports += 1
    end
    arm
  rescue StandardError
    nil
  end

  def stop
    @stopped = true
    EXIT_WAIT.times { sleep 0.001 if busy? } # or an older report might be finished after the last
    if @keep
      @walk_at = @evaluate_at = 0
      update
    elsif @pid == Process.pid
      File.unlink(@path)
    end
  rescue StandardError
    nil
  end

  # This is a new process, or has become another user.
  def adopt(objects)
    forked = @pid != Process.pid
    begin_counting(objects) if forked
    @pid = Process.pid
    @uid = Process.euid
    @folder = "#{@base}/metricd-ruby-#{@uid}"
    @path = "#{@folder}/#{@pid}"
    @draft = "#{@path}.new"
    @walk_at = @evaluate_at = now
    @objects = @results = ""
    @start = File.binread("/proc/self/stat").rpartition(")").last.split[19]
    keep_time if forked && @interval.positive?
    sweep if !@keep && folder_is_ours?
  end

  def begin_counting(objects)
    @not_own = objects
    @usual = 0
    @first = GC.stat
  end

  def keep_time
    @thread = Thread.new do
      loop do
        sleep @interval
        publish
      end
    end
    @thread.name = "metricd_probe"
  end

  def folder_is_ours?
    unless File.directory?(@folder)
      Dir.mkdir(@folder)
      File.chmod(0o755, @folder)
    end
    status = File.lstat(@folder)
    status.directory? && status.uid == @uid && (status.mode & 0o022).zero?
  end

  # Processes that were killed leave their files behind.
  def sweep
    Dir.each_child(@folder) do |name|
      File.unlink("#{@folder}/#{name}") if name.match?(/\A\d+(\.new)?\z/) && !File.exist?("/proc/#{name.to_i}")
    rescue SystemCallError
      next
    end
  end

  def report(objects)
    stat = GC.stat
    own = { "own.count" => stat[:count] - @first[:count], "own.objects" => objects - @not_own }
    own["own.time"] = stat[:time] - @first[:time] if stat[:time]
    # Ruby walks the heap without a lock, so no other Ractor may be there to add pages to it.
    count_objects if @count_objects && now >= @walk_at && only_ractor?
    if in_main_ractor?
      @program = $PROGRAM_NAME.b[/\S+/] || "ruby"
      evaluate if @expressions && now >= @evaluate_at
    end
    "start #{@start}\nsampled #{now}\nversion #{RUBY_VERSION}\nprogram #{@program}\n" \
      "#{@stat_format % stat.values}#{lines(own)}#{@objects}#{@results}"
  end

  def evaluate
    began = now
    first = @results.empty? # which compiles them too, and comes before the program has defined anything
    @results = MetricdExpressions.report(@expressions)
    @evaluate_at = began + (now - began) / WALK_SHARE unless first
  end

  def count_objects
    began = now
    @objects = "objects_sampled #{began}\n#{lines(ObjectSpace.count_objects(TYPES.dup))}"
    @walk_at = began + (now - began) / WALK_SHARE
  end

  def lines(figures)
    figures.each_with_object(+"") { |(key, value), text| text << "#{key} #{value}\n" }
  end

  def write(text)
    return unless folder_is_ours?

    File.open(@draft, File::WRONLY | File::CREAT | File::TRUNC | File::NOFOLLOW, binmode: true) do |file|
      file.chmod(0o644)
      file.syswrite(text)
    end
    File.rename(@draft, @path)
  end

  start
end
