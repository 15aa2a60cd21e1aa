<library path="config">
  <class name="TrainingPlots" type="temd3_ros.ros.views.rqt_plots.TrainingPlots" base_class_type="rqt_gui_py::Plugin">
    <description>The learning curves of a training run.</description>
    <qtgui>
      <group><label>TEMD3</label></group>
      <label>Training plots</label>
    </qtgui>
  </class>
  <class name="DeploymentPlots" type="temd3_ros.ros.views.rqt_plots.DeploymentPlots" base_class_type="rqt_gui_py::Plugin">
    <description>The policy node's goal error, tracking error and force.</description>
    <qtgui>
      <group><label>TEMD3</label></group>
      <label>Deployment plots</label>
    </qtgui>
  </class>
  <class name="LiveParameters" type="temd3_ros.ros.views.rqt_parameters.LiveParameters" base_class_type="rqt_gui_py::Plugin">
    <description>The parameters that can be changed while the nodes run.</description>
    <qtgui>
      <group><label>TEMD3</label></group>
      <label>Live parameters</label>
    </qtgui>
  </class>
</library>
